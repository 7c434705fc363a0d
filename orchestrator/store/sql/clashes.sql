-- Names that mean one thing in `our_` plan and another in `their_` plan.
WITH cells_of_both AS (
    FROM (FROM our_plan_cells UNION ALL FROM their_plan_cells) WHERE status IS NULL
), parts AS (
    SELECT plan_id, (sweep, is_regression IS TRUE) AS sweep, unnest(map_keys(components)) AS part,
           unnest(map_values(components)) AS code
    FROM cells_of_both
), codes AS (
    SELECT sweep, part, list(DISTINCT code) AS codes FROM parts GROUP BY plan_id, sweep, part
)
SELECT 'other data for the dataset ' || dataset
FROM (FROM our_plan_datasets UNION ALL FROM their_plan_datasets)
GROUP BY dataset HAVING count(DISTINCT (checksum, class_names)) > 1
UNION ALL
SELECT 'another positive class for the dataset ' || dataset
FROM (FROM our_plan_datasets UNION ALL FROM their_plan_datasets)
GROUP BY dataset HAVING count(DISTINCT positive) > 1
UNION ALL
SELECT 'other code, weights, parameters or library versions for the ' || part
FROM codes GROUP BY sweep, part HAVING count(*) > 1 AND NOT list_has_any(first(codes), last(codes))
UNION ALL
SELECT 'other weights for the model ' || model
FROM cells_of_both GROUP BY sweep, is_regression IS TRUE, model HAVING count(DISTINCT checkpoint_sha256) > 1
UNION ALL
SELECT 'other data, weights, code, settings or analyses of predict_s for the cell ' || (sweep, {cell_axes})::VARCHAR
FROM cells_of_both GROUP BY sweep, {cell_axes} HAVING count(DISTINCT cell_digest) > 1
