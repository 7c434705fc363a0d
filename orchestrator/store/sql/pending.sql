-- One row for each task still to compute, however many sweeps want it.
WITH runnable AS (
    FROM plan_tasks SEMI JOIN (FROM cells WHERE status IS NULL) USING (plan_id, cell)
), wanted AS (
    SELECT task_id, cell, false AS is_held_out, seed, split_seed, model_seed FROM runnable
    UNION ALL
    SELECT held_out_id, cell, true, seed, split_seed, model_seed FROM runnable
    WHERE held_out_id IS NOT NULL
)
SELECT min(cell) AS cell, any_value(is_held_out) AS is_held_out, any_value(seed)::UINTEGER AS draw,
       any_value(split_seed)::UINTEGER AS split, any_value(model_seed)::UINTEGER AS model
FROM wanted
ANTI JOIN task_outputs USING (task_id)
ANTI JOIN (FROM task_failures WHERE status = 'skipped' AND score_key IS NULL) USING (task_id)
GROUP BY task_id
