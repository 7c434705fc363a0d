-- One plan from two plans of the same job, whose rows are in the both_ tables under `side` 0 and 1.

CREATE OR REPLACE TEMP TABLE renumbered AS
SELECT *, dense_rank() OVER (ORDER BY sweep, dataset, model, method, k, beta, perturbation) AS new_cell
FROM both_cells;

-- A cell that one machine could not run, for want of its data, gives way to the other's.
CREATE OR REPLACE TEMP VIEW usable AS
FROM renumbered QUALIFY status IS NULL OR bool_and(status IS NOT NULL) OVER (PARTITION BY new_cell);

CREATE OR REPLACE TEMP VIEW united_plan_tasks AS
SELECT DISTINCT ON (new_cell, seed, split_seed, model_seed) t.* REPLACE (new_cell AS cell)
FROM both_tasks t JOIN (SELECT DISTINCT side, cell, new_cell FROM usable) USING (side, cell)
ORDER BY held_out_id;

CREATE OR REPLACE TEMP VIEW united_plan_cells AS
SELECT * REPLACE (row_number() OVER (ORDER BY side, "position") AS "position")
FROM (SELECT DISTINCT ON (new_cell, adjustment) * REPLACE (new_cell AS cell) FROM usable ORDER BY side);

CREATE OR REPLACE TEMP VIEW united_plan_datasets AS
SELECT DISTINCT ON (dataset) * FROM both_datasets;
