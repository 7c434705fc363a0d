-- The revisions that hold a task whose id starts so. A merged one comes after those that it unites.
SELECT DISTINCT task_id, seed, split_seed, model_seed, sweep, cell_digest, status, error,
       spec, folder, data_dir, len(contents) AS united, p.plan_id
FROM plan_tasks JOIN plan_cells USING (plan_id, cell) JOIN plans p USING (plan_id)
WHERE starts_with(task_id, ?)
QUALIFY dense_rank() OVER (ORDER BY task_id) <= 2
ORDER BY status IS NOT NULL, united, p.plan_id DESC
