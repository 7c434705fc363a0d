# yaml-language-server: $schema=job.schema.json
name: small-contexts
description: Which way of making a small context gives the most quality for its time to predict?
models: [mini]  # the published weights are {name: tabpfn, version: v3}
seeds: {count: 3}
k: [32, 64]

sweeps:
  random-classes:
    datasets: &classes [openml:60, openml:18, openml:22, openml:1504, openml:46]
    k: &sizes [32, 64, 128, 256, 512, full]

  classes:
    datasets: *classes
    methods: [distil, herding, kmeans, facility-location, fps, margin, stratified, balanced, knn,
              {name: random, contexts: 4, label: random x4}]
    analyses:
      - {name: equivalent-size, include: [random-classes]}
      - {name: leaderboard, vary: [method, k], by: [], include: [random-classes]}

  random-numbers:
    datasets: &numbers [openml:46931, openml:46964, openml:507, openml:44978]
    k: *sizes

  numbers:
    datasets: *numbers
    methods: [distil, herding, kmeans, facility-location, fps, margin, stratified, knn,
              {name: random, contexts: 4, label: random x4}]
    analyses:
      - {name: equivalent-size, include: [random-numbers]}
      - {name: leaderboard, vary: [method, k], by: [], include: [random-numbers]}
