# yaml-language-server: $schema=job.schema.json
name: context-size-regression
description: >-
  The size and selector experiments of "Understanding Context Sampling in TabPFN on Small Tabular
  Datasets" (arXiv 2607.26628), which has only classification, on 11 regression datasets.
datasets: [openml:46904, openml:46917, openml:46954, openml:46931, openml:46964, openml:44960,
           openml:42726, openml:507, openml:546, openml:44978, openml:44980]
split: {test_size: 0.2, seed: 0}
models: [{name: tabpfn, version: v3}]
k: [128]

sweeps:
  size:
    k: [16, 32, 64, 128, 256]
    seeds: {start: 1000, count: 20}
    analyses:
      - {name: contrast, vary: k, baseline: 16}
      - {name: mean, vary: k, metrics: [r2, coverage]}
      - name: correlation
        label: pooled over k
        metric: r2
        pool_over: [k]
        caption: As in the paper. Size lowers shift and raises the score at once.
      - name: correlation
        label: within k
        metric: r2
        terms: [class_tv, feat_shift, diversity]
        caption: Here class_tv compares the mix of the target's five quantile bins.

  selectors:
    methods: [random, kmeans, fps, stratified, herding]
    k: [32, 128]
    seeds: [42, 123, 456]
    analyses:
      - {name: cost, margin: 0.05}

claims:
  - name: The CV of RMSE is lower at k=256 than at k=16
    sql: >
      SELECT avg(d), avg(d) - 2.228 * stddev(d) / sqrt(count(d)), avg(d) + 2.228 * stddev(d) / sqrt(count(d))
      FROM (SELECT max(cv) FILTER (k = 256) - max(cv) FILTER (k = 16) AS d FROM stability
            WHERE sweep = 'size' AND metric = 'rmse' GROUP BY dataset)
    expect: {lt: 0}
  - name: Pooled over k, the score falls with feature shift
    sql: >
      SELECT estimate, ci_low, ci_high FROM estimates WHERE analysis = 'correlation'
      AND variant = 'pooled over k' AND term = 'feat_shift' AND dataset IS NULL
    expect: {lt: 0}
  - name: At k=128, kmeans is within 5% of random's RMSE
    sql: >
      SELECT estimate, ci_low, ci_high FROM estimates WHERE analysis = 'cost'
      AND term = 'kmeans' AND k = 128 AND dataset IS NULL
    expect: {gt: -0.05, lt: 0.05}
  - name: At k=128, fps is within 5% of random's RMSE
    sql: >
      SELECT estimate, ci_low, ci_high FROM estimates WHERE analysis = 'cost'
      AND term = 'fps' AND k = 128 AND dataset IS NULL
    expect: {gt: -0.05, lt: 0.05}
