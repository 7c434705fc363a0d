-- Each revision, with how many results it has planned and how many of them are done.
WITH counts AS (
    SELECT plan_id, count(*) AS planned, count(s.task_id) AS done
    FROM plan_tasks t JOIN plan_cells c USING (plan_id, cell)
    LEFT JOIN task_scores s ON s.task_id = t.task_id AND s.score_key = c.score_key
    GROUP BY plan_id
), grids AS (
    SELECT plan_id, list(DISTINCT dataset ORDER BY dataset) AS datasets FROM plan_cells GROUP BY plan_id
)
SELECT job, revision, is_shown, created_at, planned, done, datasets
FROM revisions LEFT JOIN counts USING (plan_id) LEFT JOIN grids USING (plan_id)
ORDER BY job, revision
