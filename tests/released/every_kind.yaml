# A small sweep of each kind. Release 0.2.0 ran it, and format-1.tar.xz holds what it wrote.
name: every-kind
datasets: [builtin:iris]
models: [logreg]
k: [24]
seeds: [0, 1]
sweeps:
  models:
    seeds: [0]
    models: [prior, logreg, {name: logreg, C: 10}, svm, knn, random-forest, lightgbm,
             {name: mini, precision: float32}]
  selectors:
    seeds: [0]
    methods: [random, stratified, balanced, fps, herding, facility-location, knn, margin, best-of,
              meanmatch-tight, meanmatch-own, meanmatch-diverse, far-from-centre, cluster-offcenter]
  sizes:
    datasets: [builtin:iris, builtin:wine]
    k: [12, 24, 500, full]
    seeds: {count: 4}
    split: {test_size: 0.3, seed: 5}
    descriptors: [mmd, feature_kl]
    analyses: [{name: contrast, vary: k, baseline: 12, metric: accuracy}, agreement]
  shift:
    datasets: [{path: mixed.csv, target: y}]
    beta: [null, 0, 2]
    adjustments: [none, distpfn, distpfn-t, em, em-bcts, bbse, known-prior, oracle]
    analyses: [gain, class-recall]
  quotas: {datasets: [{path: mixed.csv, target: y}], beta: [1], shift: context}
  perturbed: {perturbations: [none, {name: drop, fraction: 0.25}, {name: duplicate, fraction: 0.5}]}
  ordinal: {datasets: [{path: mixed.csv, target: y}], preprocessing: ordinal, max_rows: 70}
  onehot: {datasets: [{path: mixed.csv, target: y}], preprocessing: onehot, evaluate_on: context}
  splits:
    datasets:
      - {path: mixed.csv, target: y, group: shop, name: by group}
      - {path: mixed.csv, target: y, time: day, name: by time}
  crossed: {seeds: {split: [0, 1], draw: [0, 1], model: [0, 1]}, analyses: [variance]}
  adaptive: {seeds: {pilot: 3, max: 4, until_ci: 0.01}}
claims:
  - name: More rows are more accurate on wine
    sql: >
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE analysis = 'contrast' AND dataset = 'wine' AND k = 24
    expect: {gt: 0}
