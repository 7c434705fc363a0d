-- Finds what no revision can reach: plans that were never committed, and superseded statistics.
-- Ids rise with time, so anything newer than the last commit may still be in the making, and stays.
CREATE OR REPLACE TEMP MACRO is_stale_plan(id) AS
    id < (SELECT max(plan_id) FROM plans) AND id NOT IN (SELECT plan_id FROM plans);
CREATE OR REPLACE TEMP MACRO is_stale_reduction(id) AS
    id < (SELECT max(reduction_id) FROM reductions)
    AND id NOT IN (SELECT max(reduction_id) FROM reductions GROUP BY plan_id, coalesce(revision, 1));
