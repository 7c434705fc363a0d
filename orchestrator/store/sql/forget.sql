-- Deletes the results that `--recompute` names. `offered` has the tasks of the job as it is planned,
-- and its revisions may have more.
CREATE TEMP TABLE own_tasks AS
SELECT cell_digest, task_id, held_out_id FROM offered
UNION
SELECT cell_digest, task_id, held_out_id FROM plan_tasks JOIN plan_cells USING (plan_id, cell)
WHERE plan_id IN (SELECT plan_id FROM plans WHERE job = {job});

-- Cells of any revision or job that have a stale component, and whether it bears on the output.
CREATE TEMP TABLE with_stale_part AS
SELECT DISTINCT cell_digest, score_key, makes_output
FROM (SELECT cell_digest, score_key, unnest(map_values(components)) AS digest FROM plan_cells)
JOIN stale_parts USING (digest);

CREATE TEMP TABLE gone_outputs AS
SELECT unnest([task_id, held_out_id]) AS task_id FROM own_tasks
SEMI JOIN (FROM stale_cells UNION SELECT cell_digest FROM with_stale_part WHERE makes_output) USING (cell_digest);

CREATE TEMP TABLE gone_scores AS
SELECT task_id, score_key FROM own_tasks
JOIN (FROM stale_scores UNION SELECT cell_digest, score_key FROM with_stale_part) USING (cell_digest);

CREATE TEMP TABLE touched_plans AS
SELECT DISTINCT plan_id FROM plan_tasks t JOIN plan_cells c USING (plan_id, cell)
WHERE task_id IN (FROM gone_outputs) OR (task_id, score_key) IN (SELECT (task_id, score_key) FROM gone_scores);

DELETE FROM task_outputs WHERE task_id IN (FROM gone_outputs);
DELETE FROM task_failures WHERE task_id IN (FROM gone_outputs);
DELETE FROM task_scores WHERE task_id IN (FROM gone_outputs);
DELETE FROM task_scores s USING gone_scores g WHERE s.task_id = g.task_id AND s.score_key = g.score_key;
UPDATE reductions SET digest = NULL WHERE plan_id IN (FROM touched_plans);

SELECT job FROM latest_plans SEMI JOIN touched_plans USING (plan_id) ORDER BY job
