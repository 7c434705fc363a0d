-- Format 1. Rows are only ever added, apart from superseded plans and reductions.
-- There are no primary keys: their indexes would have to fit in memory.

CREATE TABLE store_format (version INTEGER);

-- Journal parts that are already in this file, though they may not have been deleted yet.
CREATE TABLE folded_parts (name VARCHAR);

CREATE TABLE runs (
    run_id BIGINT, job VARCHAR, started_at TIMESTAMP, spec VARCHAR, folder VARCHAR,
    data_dir VARCHAR, versions MAP(VARCHAR, VARCHAR), hardware VARCHAR
);

-- Results belong to no job: they are keyed by all that determines them.
CREATE TABLE task_outputs (
    task_id VARCHAR, run_id BIGINT, n_train INTEGER, n_context INTEGER, n_distinct INTEGER,
    n_test INTEGER, classes_missing INTEGER, context_hash VARCHAR,
    class_tv DOUBLE, feat_shift DOUBLE, diversity DOUBLE, logdet_cov DOUBLE,
    class_separation DOUBLE, select_s DOUBLE, predict_s DOUBLE, task_s DOUBLE,
    device VARCHAR, compute_precision VARCHAR, resolved VARCHAR, actor VARCHAR,
    context_rows INTEGER[], context_labels INTEGER[], context_groups INTEGER[],
    query_rows INTEGER[], query_labels INTEGER[], query_groups INTEGER[], proba DOUBLE[]
);

CREATE TABLE task_scores (
    task_id VARCHAR, score_key VARCHAR,
    roc_auc DOUBLE, average_precision DOUBLE, accuracy DOUBLE, balanced_accuracy DOUBLE,
    "precision" DOUBLE, recall DOUBLE, f1 DOUBLE, log_loss DOUBLE, brier DOUBLE, ece DOUBLE,
    flag VARCHAR, extras MAP(VARCHAR, DOUBLE)
);

-- Attempts, not results: a success always wins. `score_key` is set if only scoring failed.
CREATE TABLE task_failures (
    task_id VARCHAR, run_id BIGINT, score_key VARCHAR, status VARCHAR, error VARCHAR
);

-- A plan says which tasks a job holds. Its row in `plans` is written last, and commits it.
CREATE TABLE plans (plan_id BIGINT, job VARCHAR, digest VARCHAR);

-- One row for each cell of the grid and adjustment. `status` is set if it cannot run.
CREATE TABLE plan_cells (
    plan_id BIGINT, cell INTEGER, "position" INTEGER, sweep VARCHAR, dataset VARCHAR,
    model VARCHAR, method VARCHAR, k INTEGER, beta DOUBLE, perturbation VARCHAR,
    adjustment VARCHAR, is_oracle BOOLEAN, cell_digest VARCHAR, score_key VARCHAR,
    status VARCHAR, error VARCHAR, weights VARCHAR, checkpoint_sha256 VARCHAR, parameters VARCHAR
);

CREATE TABLE plan_tasks (
    plan_id BIGINT, cell INTEGER, task_id VARCHAR, held_out_id VARCHAR,
    seed BIGINT, split_seed BIGINT, model_seed BIGINT
);

CREATE TABLE plan_datasets (
    plan_id BIGINT, dataset VARCHAR, source VARCHAR, checksum VARCHAR, n_rows INTEGER,
    n_features INTEGER, positive INTEGER, class_names VARCHAR[], class_sizes INTEGER[]
);

-- Statistics of one plan's results, committed in the same way by their row in `reductions`.
CREATE TABLE reductions (reduction_id BIGINT, plan_id BIGINT, digest VARCHAR);

CREATE TABLE reduced_stability (
    reduction_id BIGINT, sweep VARCHAR, dataset VARCHAR, model VARCHAR, method VARCHAR,
    k INTEGER, beta DOUBLE, perturbation VARCHAR, adjustment VARCHAR, metric VARCHAR,
    n INTEGER, mean DOUBLE, sd DOUBLE, cv DOUBLE, ci_low DOUBLE, ci_high DOUBLE,
    cv_low DOUBLE, cv_high DOUBLE, ci_kind VARCHAR,
    n_complete INTEGER, mean_complete DOUBLE, cv_complete DOUBLE,
    n_failed INTEGER, n_skipped INTEGER, is_oracle BOOLEAN
);

CREATE TABLE reduced_estimates (
    reduction_id BIGINT, sweep VARCHAR, dataset VARCHAR, model VARCHAR, method VARCHAR,
    k INTEGER, beta DOUBLE, perturbation VARCHAR, adjustment VARCHAR,
    analysis VARCHAR, variant VARCHAR, metric VARCHAR, term VARCHAR, baseline VARCHAR,
    estimate DOUBLE, se DOUBLE, ci_low DOUBLE, ci_high DOUBLE, p DOUBLE, p_adj DOUBLE,
    n INTEGER, n_left_out INTEGER, note VARCHAR, is_oracle BOOLEAN,
    analysis_index INTEGER, "position" INTEGER
);

CREATE TABLE reduced_claims (
    reduction_id BIGINT, "position" INTEGER, name VARCHAR, verdict VARCHAR, estimate DOUBLE,
    ci_low DOUBLE, ci_high DOUBLE, expect_gt DOUBLE, expect_lt DOUBLE, published DOUBLE,
    note VARCHAR, sql VARCHAR
);

CREATE TABLE reduced_published (
    reduction_id BIGINT, sweep VARCHAR, analysis VARCHAR, variant VARCHAR, metric VARCHAR,
    beside VARCHAR, dataset VARCHAR, k INTEGER, beta DOUBLE, term VARCHAR, value DOUBLE,
    source VARCHAR
);
