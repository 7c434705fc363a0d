-- Deletes the results that the plans in `gone_plans` hold, and no other plan does.
CREATE TEMP TABLE holders AS
SELECT unnest([task_id, held_out_id]) AS task_id, plan_id IN (FROM gone_plans) AS is_gone FROM plan_tasks;

CREATE TEMP TABLE unheld AS
SELECT task_id FROM holders WHERE task_id IS NOT NULL GROUP BY task_id HAVING bool_and(is_gone);

DELETE FROM task_scores WHERE task_id IN (FROM unheld);
DELETE FROM task_failures WHERE task_id IN (FROM unheld);
CREATE TEMP TABLE purged AS SELECT task_id FROM outputs SEMI JOIN unheld USING (task_id);
DELETE FROM task_outputs WHERE task_id IN (FROM unheld);

SELECT count(*) FROM purged
