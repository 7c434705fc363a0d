-- How many results of one plan are not in another.
WITH held AS (
    SELECT plan_id, task_id, score_key, adjustment FROM plan_tasks JOIN plan_cells USING (plan_id, cell)
)
SELECT count(*) FROM (FROM held WHERE plan_id = $before)
SEMI JOIN task_scores USING (task_id, score_key)
ANTI JOIN (FROM held WHERE plan_id = $now) USING (task_id, adjustment)
