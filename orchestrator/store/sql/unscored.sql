-- Tasks whose output is stored, with the scores that they lack and that this run has not tried.
CREATE TEMP TABLE unscored AS
WITH lacking AS (
    SELECT t.*, c.score_key
    FROM plan_tasks t
    JOIN cells c ON c.plan_id = t.plan_id AND c.cell = t.cell AND c.status IS NULL
    ANTI JOIN task_scores s ON s.task_id = t.task_id AND s.score_key = c.score_key
    ANTI JOIN task_failures f
        ON f.task_id = t.task_id AND f.score_key = c.score_key AND f.run_id = $run_id
    SEMI JOIN task_outputs o ON o.task_id = t.task_id
)
SELECT l.task_id, min(cell) AS cell, list(DISTINCT l.score_key) AS score_keys,
       any_value(seed) AS draw, any_value(split_seed) AS split, any_value(model_seed) AS model,
       any_value(held_out_id) AS held_out_id, any_value(f.error) AS held_out_error
FROM lacking l LEFT JOIN latest_failures f ON f.task_id = l.held_out_id AND f.score_key IS NULL
GROUP BY l.task_id
