-- Each dataset's lowest and highest value of every measure, within each sweep.
CREATE OR REPLACE TEMP TABLE extreme_scores AS
WITH standard AS (
    SELECT sweep, dataset, {ranges} FROM planned WHERE status = 'done' GROUP BY sweep, dataset
), named AS (
    SELECT sweep, dataset, name, min(value) AS lowest, max(value) AS highest FROM (
        SELECT sweep, dataset, unnest(map_keys(extras)) AS name, unnest(map_values(extras)) AS value
        FROM planned WHERE status = 'done'
    ) GROUP BY ALL
), optional AS (
    SELECT sweep, dataset,
           map_from_entries(list((name, lowest))) AS lowest_extras,
           map_from_entries(list((name, highest))) AS highest_extras,
           -- A part of an array, such as one class's recall, is undefined through the test rows.
           list(name) FILTER (NOT suffix(name, ']')) AS scalars
    FROM named GROUP BY sweep, dataset
)
FROM standard LEFT JOIN optional USING (sweep, dataset)
