-- The views that users query. They are kept in the file, so that plain DuckDB can read them.

-- The revision that each job shows. Rows that format 1 left in `plans` have no entry_id.
CREATE OR REPLACE VIEW latest_plans AS
SELECT job, arg_max(plan_id, entry_id) AS plan_id, arg_max_null(digest, entry_id) AS digest,
       arg_max(revision, entry_id) AS revision
FROM plans WHERE entry_id IS NOT NULL GROUP BY job;

CREATE OR REPLACE VIEW revisions AS
SELECT job, revision, max(entry_id) = max(max(entry_id)) OVER (PARTITION BY job) AS is_shown,
       make_timestamp(min(entry_id) // 1000000000 * 1000000) AS created_at,
       arg_max(spec, entry_id) AS spec, arg_max(plan_id, entry_id) AS plan_id
FROM plans WHERE entry_id IS NOT NULL GROUP BY job, revision;

-- One row for each task that has an output.
CREATE OR REPLACE VIEW outputs AS FROM task_outputs WHERE n_train IS NOT NULL;

CREATE OR REPLACE VIEW cells AS SELECT p.job, c.* FROM latest_plans p JOIN plan_cells c USING (plan_id);

CREATE OR REPLACE VIEW latest_failures AS
SELECT task_id, score_key, max(run_id) AS run_id,
       arg_max(status, run_id) AS status, arg_max(error, run_id) AS error
FROM task_failures GROUP BY ALL;

-- Every planned task and adjustment, including those still to run.
CREATE OR REPLACE VIEW planned AS
SELECT c.job, c.sweep, t.task_id, c.dataset, c.model, c.method, c.k,
       t.seed, t.split_seed, t.model_seed, c.beta, c.perturbation, c.adjustment,
       CASE WHEN s.task_id IS NOT NULL AND o.task_id IS NOT NULL THEN 'done'
            ELSE coalesce(c.status, f.status, 'pending') END AS status,
       CASE WHEN s.task_id IS NULL THEN coalesce(c.error, f.error) END AS error,
       c.is_oracle, o.n_context, o.n_distinct, o.n_test, o.classes_missing, o.context_hash,
       s.roc_auc, s.average_precision, s.accuracy, s.balanced_accuracy, s."precision", s.recall,
       s.f1, s.log_loss, s.brier, s.ece, o.class_tv, o.feat_shift, o.diversity, o.logdet_cov,
       o.select_s, o.predict_s, o.device,
       o.class_separation, o.n_train, o.compute_precision, s.flag, s.extras,
       c."position" AS cell_position, o.n_twins, o.stack_size,
       s.rmse, s.mae, s.r2, s.crps, s.coverage, s.interval_width,
       coalesce(o.split_overlap, o.n_test / o.n_train) AS split_overlap, c.is_backtest,
       if(c.is_regression, 'regression', 'classification') AS task_type,
       t.split_seed % c.n_folds AS fold, t.split_seed // c.n_folds AS "repeat",
       CASE WHEN c.is_regression THEN s.rmse WHEN c.n_classes = 2 THEN 1 - s.roc_auc
            ELSE s.log_loss END AS metric_error {later_columns}
FROM plan_tasks t
JOIN (
    SELECT c.*, len(d.class_names) AS n_classes
    FROM cells c LEFT JOIN plan_datasets d USING (plan_id, dataset)
) c ON c.plan_id = t.plan_id AND c.cell = t.cell
LEFT JOIN outputs o ON o.task_id = t.task_id
LEFT JOIN task_scores s ON s.task_id = t.task_id AND s.score_key = c.score_key
LEFT JOIN latest_failures f ON f.task_id = t.task_id
    AND coalesce(f.score_key, '') = CASE WHEN o.task_id IS NULL THEN '' ELSE c.score_key END;

CREATE OR REPLACE VIEW results AS
SELECT * EXCLUDE (extras, cell_position, split_overlap, is_backtest) FROM planned WHERE status <> 'pending';

CREATE OR REPLACE VIEW scores AS
SELECT * FROM (
    SELECT job, sweep, task_id, adjustment,
           unnest({measure_names} || map_keys(extras)) AS name,
           unnest({measure_values} || map_values(extras)) AS value
    FROM planned WHERE status = 'done'
);

-- unnest belongs in the SELECT list: in FROM, one task's rows would cost a scan of all.
CREATE OR REPLACE VIEW contexts AS
SELECT * REPLACE (nullif(row_id, -1) AS row_id) FROM (
    SELECT task_id, unnest(context_groups) AS group_id,
           coalesce(context_start, 0) + unnest(range(len(context_rows))) AS "position",
           unnest(context_rows) AS row_id, unnest(context_labels) AS label,
           unnest({context_features_by_row}) AS features, unnest(context_targets) AS target
    FROM (
        SELECT *, len(context_features) // len(context_rows) AS context_features_width
        FROM task_outputs WHERE len(context_rows) > 0
    )
);

CREATE OR REPLACE VIEW predictions AS
SELECT task_id, group_id, row_id, label, CASE WHEN target IS NULL THEN outputs_of_row END AS proba,
       target, CASE WHEN target IS NOT NULL THEN outputs_of_row[1] END AS mean,
       CASE WHEN target IS NOT NULL AND outputs_of_row[2] IS NOT NULL THEN outputs_of_row[2:] END AS quantiles
FROM (
    SELECT task_id, unnest(query_groups) AS group_id, unnest(query_rows) AS row_id,
           unnest(query_labels) AS label, unnest(query_targets) AS target,
           unnest({proba_by_row}) AS outputs_of_row
    FROM (SELECT *, len(proba) // len(query_rows) AS proba_width FROM task_outputs WHERE len(query_rows) > 0)
);

CREATE OR REPLACE VIEW provenance AS
SELECT DISTINCT c.job, t.task_id, c.model, c.weights, c.checkpoint_sha256, c.parameters,
       o.resolved, o.device, o.compute_precision, o.actor, o.task_s,
       r.job AS computed_for, r.started_at, r.versions, r.hardware AS driver_hardware
FROM plan_tasks t
JOIN cells c ON c.plan_id = t.plan_id AND c.cell = t.cell
JOIN outputs o ON o.task_id = t.task_id
JOIN runs r ON r.run_id = o.run_id;

CREATE OR REPLACE VIEW datasets AS
SELECT job, dataset, source, checksum, n_rows, n_features, len(class_names) AS n_classes,
       list_min(class_sizes) / list_max(class_sizes) AS balance
FROM latest_plans JOIN plan_datasets USING (plan_id);

CREATE OR REPLACE VIEW classes AS
SELECT * EXCLUDE (positive), label = positive AS is_positive FROM (
    SELECT job, dataset, unnest(range(len(class_names))) AS label, unnest(class_names) AS name,
           unnest(class_sizes) AS n_rows, positive
    FROM latest_plans JOIN plan_datasets USING (plan_id)
);

CREATE OR REPLACE VIEW measures AS
SELECT job, m.* EXCLUDE (plan_id) FROM latest_plans JOIN plan_measures m USING (plan_id);

CREATE OR REPLACE VIEW latest_reductions AS
SELECT job, max(reduction_id) AS reduction_id, arg_max_null(r.digest, reduction_id) AS digest
FROM latest_plans p JOIN reductions r ON r.plan_id = p.plan_id AND coalesce(r.revision, 1) = p.revision
GROUP BY job;

CREATE OR REPLACE VIEW stability AS
SELECT job, s.* EXCLUDE (reduction_id {later_axes}) {later_axes}
FROM reduced_stability s JOIN latest_reductions USING (reduction_id);

CREATE OR REPLACE VIEW estimates AS
SELECT job, e.* EXCLUDE (reduction_id {later_axes}) {later_axes}
FROM reduced_estimates e JOIN latest_reductions USING (reduction_id);

CREATE OR REPLACE VIEW claims AS
SELECT job, c.* EXCLUDE (reduction_id)
FROM reduced_claims c JOIN latest_reductions USING (reduction_id);

CREATE OR REPLACE VIEW published AS
SELECT job, p.* EXCLUDE (reduction_id)
FROM reduced_published p JOIN latest_reductions USING (reduction_id);
