-- The levels that use the test labels wherever they occur.
SELECT name FROM (SELECT unnest([{{ named | map("name") | join(", ") }}]) AS name, is_oracle FROM cells)
GROUP BY name HAVING bool_and(is_oracle)
