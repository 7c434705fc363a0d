-- One plan from two plans of a job: {ours} is side 0, which wins a tie, and {theirs} is side 1.

CREATE TEMP TABLE both_cells AS
SELECT *, (plan_id = {theirs})::INTEGER AS side, dense_rank() OVER (ORDER BY sweep, {cell_axes}) AS new_cell
FROM plan_cells WHERE plan_id IN ({ours}, {theirs});

-- A cell that one machine could not run, for want of its data, gives way to the other's.
CREATE TEMP TABLE usable AS
FROM both_cells
QUALIFY bool_or(status IS NULL) OVER (PARTITION BY plan_id, cell) OR bool_and(status IS NOT NULL) OVER (PARTITION BY new_cell);

CREATE TEMP TABLE united_plan_tasks AS
SELECT DISTINCT ON (new_cell, seed, split_seed, model_seed) t.* REPLACE (new_cell AS cell)
FROM plan_tasks t JOIN (SELECT DISTINCT plan_id, cell, new_cell FROM usable) USING (plan_id, cell)
ORDER BY held_out_id;

-- Where the two sides asked for different extra measures, a new key stands for both scores.
CREATE TEMP TABLE joined_keys AS
SELECT *, CASE WHEN len(score_keys) = 1 THEN score_keys[1] ELSE md5(score_keys::VARCHAR)[:12] END AS new_key
FROM (
    SELECT new_cell, adjustment, list(DISTINCT score_key ORDER BY score_key) AS score_keys,
           map_concat(first(components ORDER BY side DESC), first(components ORDER BY side)) AS all_components
    FROM usable GROUP BY ALL
);

CREATE TEMP VIEW united_plan_cells AS
SELECT * EXCLUDE (side, new_cell, score_keys, new_key, all_components)
         REPLACE (new_cell AS cell, new_key AS score_key, all_components AS components,
                  row_number() OVER (ORDER BY side, "position") - 1 AS "position")
FROM (SELECT DISTINCT ON (new_cell, adjustment) * FROM usable ORDER BY side)
JOIN joined_keys USING (new_cell, adjustment);

CREATE TEMP VIEW united_task_scores AS
SELECT task_id, new_key AS score_key, {first_scores},
       map_concat(first(extras ORDER BY s.score_key), first(extras ORDER BY s.score_key DESC)) AS extras
FROM (
    SELECT DISTINCT task_id, new_key, unnest(score_keys) AS score_key
    FROM united_plan_tasks JOIN joined_keys ON cell = new_cell WHERE len(score_keys) > 1
) wanted
JOIN task_scores s USING (task_id, score_key)
ANTI JOIN task_scores held ON held.task_id = wanted.task_id AND held.score_key = wanted.new_key
GROUP BY task_id, new_key;

CREATE TEMP VIEW united_plan_datasets AS
SELECT DISTINCT ON (dataset) * FROM plan_datasets WHERE plan_id IN ({ours}, {theirs});

CREATE TEMP VIEW united_plan_measures AS
SELECT DISTINCT ON (sweep, name) * FROM plan_measures WHERE plan_id IN ({ours}, {theirs})
ORDER BY better IS NULL, plan_id = {theirs};
