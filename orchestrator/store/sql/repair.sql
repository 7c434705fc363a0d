-- After a journal part is lost. A score goes with its output, which will be computed again.
DELETE FROM task_scores WHERE task_id NOT IN (SELECT task_id FROM task_outputs);

-- Without their digests, the next run writes plans and statistics anew, in case they lack rows.
UPDATE plans SET digest = NULL;
UPDATE reductions SET digest = NULL;
