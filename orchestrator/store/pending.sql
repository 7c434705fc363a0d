-- One row for each task still to compute, however many sweeps want it.
WITH runnable AS (
    FROM plan_tasks SEMI JOIN (FROM cells WHERE status IS NULL) USING (plan_id, cell)
), wanted AS (
    SELECT task_id, cell, 0 AS held_out, seed, split_seed, model_seed FROM runnable
    UNION ALL
    SELECT held_out_id, cell, 1, seed, split_seed, model_seed FROM runnable
    WHERE held_out_id IS NOT NULL
)
SELECT min(cell), any_value(held_out), any_value(seed), any_value(split_seed),
       any_value(model_seed)
FROM wanted
ANTI JOIN task_outputs USING (task_id)
ANTI JOIN (FROM task_failures WHERE status = 'skipped') USING (task_id)
GROUP BY task_id
