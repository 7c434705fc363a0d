# yaml-language-server: $schema=job.schema.json
name: shift-by-context
description: >-
  With a small context whose class mix is off, is it better to rebalance the context or to correct
  the posterior? And does the correction hurt when there is nothing to correct?
# Unbalanced datasets of the two papers: the smallest class has 40 rows or more, and under 0.6
# times as many as the largest. β would not shift a balanced one.
datasets: [
  openml:11, openml:13, openml:15, openml:23, openml:31, openml:37, openml:43, openml:46,
  openml:50, openml:59, openml:458, openml:1050, openml:1063, openml:1067, openml:1464,
  openml:1467, openml:1510]
split: {test_size: 0.2, seed: each}
seeds: {start: 0, count: 5}
models: [{name: tabpfn, version: v3}]
k: [16, 64, 192]
adjustments: [none, distpfn, distpfn-t, em, oracle]

sweeps:
  quotas:
    # β sets each class's share of the context: 0 is the rebalanced context, 5 the most skewed.
    shift: context
    methods: [random, herding]
    beta: [null, 0, 1, 5]
    analyses:
      - gain
      - name: contrast
        label: against a balanced context
        vary: [beta, adjustment]
        baseline: [0, none]
        metric: accuracy
        by: [model, k]
      - {name: contrast, label: selectors, vary: method, metric: accuracy, by: [model, k, beta]}
      - class-mix

  pool:
    # The pool itself is skewed, and the selector may undo that as far as its rows allow.
    methods: [random, balanced]
    beta: [1, 5]
    analyses:
      - name: contrast
        label: against rebalancing
        vary: [method, adjustment]
        baseline: [balanced, none]
        metric: accuracy
      - class-mix

claims:
  - name: Rebalancing beats DistPFN-T on a skewed context (β=5, k=16)
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE variant = 'against a balanced context' AND analysis = 'contrast'
      AND term = '5 + distpfn-t' AND k = 16
      AND dataset IS NULL AND model = (SELECT arg_min(model, position) FROM cells)
    expect: {lt: 0}
  - name: Rebalancing beats DistPFN-T on a skewed context (β=5, k=192)
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE variant = 'against a balanced context' AND analysis = 'contrast'
      AND term = '5 + distpfn-t' AND k = 192
      AND dataset IS NULL AND model = (SELECT arg_min(model, position) FROM cells)
    expect: {lt: 0}
  - name: DistPFN-T still helps a rebalanced context (k=16)
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE analysis = 'gain' AND method = 'random' AND term = 'distpfn-t' AND beta = 0 AND k = 16
      AND dataset IS NULL AND model = (SELECT arg_min(model, position) FROM cells)
    expect: {gt: 0}
  - name: DistPFN-T still helps a rebalanced context (k=192)
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE analysis = 'gain' AND method = 'random' AND term = 'distpfn-t' AND beta = 0 AND k = 192
      AND dataset IS NULL AND model = (SELECT arg_min(model, position) FROM cells)
    expect: {gt: 0}
  - name: Without shift, DistPFN costs under a point at k=16
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE analysis = 'gain' AND method = 'random' AND term = 'distpfn' AND beta IS NULL AND k = 16
      AND dataset IS NULL AND model = (SELECT arg_min(model, position) FROM cells)
    expect: {gt: -0.01}
  - name: Without shift, DistPFN-T costs under a point at k=16
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE analysis = 'gain' AND method = 'random' AND term = 'distpfn-t' AND beta IS NULL AND k = 16
      AND dataset IS NULL AND model = (SELECT arg_min(model, position) FROM cells)
    expect: {gt: -0.01}
  - name: Without shift, EM costs under a point at k=16
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE analysis = 'gain' AND method = 'random' AND term = 'em' AND beta IS NULL AND k = 16
      AND dataset IS NULL AND model = (SELECT arg_min(model, position) FROM cells)
    expect: {gt: -0.01}
