-- A first revision for each job that has none. Format 1 kept only a job's latest plan, had the
-- job itself with each run, and had its published figures with each reduction.
WITH latest AS (
    SELECT job, max(plan_id) AS plan_id, arg_max(digest, plan_id) AS digest
    FROM ({plans}) GROUP BY job HAVING count(entry_id) = 0
), asked AS (
    SELECT DISTINCT ON (job) job, spec, folder, data_dir
    FROM (FROM {runs}) WHERE spec IS NOT NULL ORDER BY run_id DESC
), figures AS (
    SELECT plan_id, to_json(list(p))::VARCHAR AS published
    FROM (SELECT plan_id, max(reduction_id) AS reduction_id FROM reductions GROUP BY plan_id)
    JOIN reduced_published p USING (reduction_id) GROUP BY plan_id
)
SELECT plan_id AS entry_id, job, 1 AS revision, plan_id, digest, [md5(digest || spec)] AS contents,
       spec, coalesce(published, '[]') AS published, folder, data_dir, NULL::VARCHAR AS others
FROM latest JOIN asked USING (job) LEFT JOIN figures USING (plan_id)
