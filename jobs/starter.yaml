# `tabsweep list` shows every model, method, adjustment and analysis, with its parameters.
name: my-study
datasets:
  - builtin:wdbc  # a table is {path: churn.csv, target: churned}; also openml:37
models: [mini, logreg]  # the published weights are {name: tabpfn, version: v3}
methods: [random, stratified, kmeans]
k: [16, 32, 64, 128]  # `full` is every training row
seeds: {count: 10}  # each seed is a new split and a new draw
analyses:
  - {name: contrast, vary: method, baseline: random}
