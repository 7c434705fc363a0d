-- The source's scores that the target lacks, apart from those of an output that will not be kept.
WITH spoilt AS (
    SELECT task_id FROM differing
    UNION ALL
    SELECT t.task_id FROM plan_tasks t SEMI JOIN differing d ON d.task_id = t.held_out_id
)
FROM task_scores ANTI JOIN our_scores USING (task_id, score_key) ANTI JOIN spoilt USING (task_id)
