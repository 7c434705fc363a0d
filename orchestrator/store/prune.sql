-- Deletes what no view can reach. Ids rise with time, so anything newer than the last commit
-- may still be in the making, and stays.
CREATE OR REPLACE TEMP MACRO stale_plan(id) AS
    id < (SELECT max(plan_id) FROM plans) AND id NOT IN (SELECT plan_id FROM latest_plans);
CREATE OR REPLACE TEMP MACRO stale_reduction(id) AS
    id < (SELECT max(reduction_id) FROM reductions)
    AND id NOT IN (SELECT reduction_id FROM latest_reductions);

DELETE FROM plan_tasks WHERE stale_plan(plan_id);
DELETE FROM plan_cells WHERE stale_plan(plan_id);
DELETE FROM plan_datasets WHERE stale_plan(plan_id);
DELETE FROM reduced_stability WHERE stale_reduction(reduction_id);
DELETE FROM reduced_estimates WHERE stale_reduction(reduction_id);
DELETE FROM reduced_claims WHERE stale_reduction(reduction_id);
DELETE FROM reduced_published WHERE stale_reduction(reduction_id);
