# yaml-language-server: $schema=job.schema.json
name: label-shift
description: >-
  The study of "Mitigating Label Shift in Tabular In-Context Learning via Test-Time Posterior
  Adjustment" (DistPFN, arXiv 2605.04363), with intervals and tests. Claims are about the first model.
datasets: [
  openml:3, openml:11, openml:13, openml:14, openml:15, openml:16, openml:18, openml:22,
  openml:23, openml:29, openml:31, openml:35, openml:36, openml:37, openml:40, openml:43,
  openml:46, openml:48, openml:49, openml:50, openml:53, openml:54, openml:59, openml:61,
  openml:62, openml:164, openml:187, openml:329, openml:333, openml:334, openml:335, openml:336,
  openml:337, openml:338, openml:377, openml:444, openml:446, openml:448, openml:450, openml:451,
  openml:452, openml:458, openml:461, openml:463, openml:464, openml:469, openml:475, openml:481,
  openml:679, openml:685, openml:694, openml:714, openml:717, openml:719, openml:721, openml:724,
  openml:733, openml:736, openml:737, openml:738, openml:745, openml:747, openml:748, openml:750,
  openml:753, openml:756, openml:764, openml:765, openml:767, openml:771, openml:772, openml:774,
  openml:778, openml:782, openml:784, openml:786, openml:788, openml:795, openml:796, openml:798,
  openml:801, openml:811, openml:814, openml:820, openml:825, openml:826, openml:827, openml:831,
  openml:841, openml:844, openml:852, openml:853, openml:860, openml:865, openml:871, openml:875,
  openml:880, openml:885, openml:886, openml:890, openml:895, openml:900, openml:902, openml:906,
  openml:907, openml:908, openml:909, openml:914, openml:915, openml:921, openml:924, openml:925,
  openml:931, openml:934, openml:939, openml:941, openml:949, openml:966, openml:968, openml:984,
  openml:987, openml:996, openml:1045, openml:1048, openml:1049, openml:1050, openml:1054,
  openml:1059, openml:1061, openml:1063, openml:1064, openml:1066, openml:1067, openml:1071,
  openml:1073, openml:1075, openml:1100, openml:1115, openml:1412, openml:1441, openml:1442,
  openml:1443, openml:1444, openml:1446, openml:1447, openml:1448, openml:1450, openml:1451,
  openml:1453, openml:1462, openml:1463, openml:1464, openml:1465, openml:1467, openml:1473,
  openml:1487, openml:1488, openml:1490, openml:1494, openml:1495, openml:1498, openml:1499,
  openml:1504, openml:1506, openml:1508, openml:1510, openml:1511, openml:1512, openml:1513,
  openml:1519, openml:1520, openml:1523, openml:4153, openml:23499, openml:40496, openml:40646,
  openml:40663, openml:40669, openml:40677, openml:40678, openml:40680, openml:40681,
  openml:40682, openml:40686, openml:40690, openml:40693, openml:40704, openml:40705,
  openml:40706, openml:40710, openml:40711, openml:40981, openml:40999, openml:41005,
  openml:41007, openml:41430, openml:41538, openml:41919, openml:41946, openml:41976,
  openml:42172, openml:42261, openml:42544, openml:42585, openml:44149, openml:44153,
  openml:44155, openml:44362, openml:44367, openml:44372, openml:44382, openml:44387,
  openml:44392, openml:44407, openml:44412, openml:44417, openml:44428, openml:44438,
  openml:44443, openml:44448, openml:44453, openml:44458, openml:44463, openml:44483,
  openml:44488, openml:44493, openml:44503, openml:44528, openml:44548, openml:44568,
  openml:44593, openml:44598, openml:44608, openml:44613, openml:44628, openml:44633,
  openml:44643, openml:44658, openml:44663, openml:44668, openml:44673, openml:44703,
  openml:44718, openml:44723, openml:44724, openml:44725, openml:44726, openml:44727,
  openml:45545, openml:45562, openml:45604, openml:45711, openml:45712]
preprocessing: onehot
max_rows: 4000
split: {test_size: 0.5, seed: each}
seeds: {start: 2025, count: 5}
beta: [null, 0, 0.1, 0.5, 1, 2, 5]
models:  # the in-context ones first
  - {name: tabpfn, version: v2}
  - {name: tabicl, version: v1.1}
  - {name: localpfn, version: v2}
  - {name: logreg, search: 20, label: logreg}
  - {name: svm, search: 20, label: svm}
  - {name: mlp, search: 20, label: mlp}
  - {name: knn, search: 20, label: knn}
  - {name: random-forest, search: 20, label: random-forest}
  - {name: lightgbm, search: 20, label: lightgbm}
  - {name: catboost, search: 20, label: catboost}
  - ft-transformer
  - tabm
  - realmlp
  - tabularnn
  - mambatab
timeout_s: 7200
published: published/label_shift.csv

sweeps:
  adjustments:
    first_models: 3
    adjustments: [none, distpfn, distpfn-t, em, em-bcts, bbse, known-prior, oracle]
    analyses:
      - gain
      - {name: mean, vary: adjustment, metrics: [accuracy, precision, ece]}
      - {name: ranks, vary: adjustment, metric: accuracy}
      - oracle-gap
      - gain-by-shift
      - class-mix
      - class-recall
      - reliability

  models:
    analyses:
      - {name: mean, vary: model, metrics: [accuracy, precision, ece]}
      - {name: ranks, vary: model, metric: accuracy}
      - {name: contrast, vary: beta, baseline: null, metric: accuracy}

  per-row:
    first_models: 3
    adjustments:
      - none
      - {name: distpfn, per_row: true}
      - {name: distpfn-t, per_row: true}
    analyses: [gain]

  own-context:
    first_models: 3
    beta: [null]
    evaluate_on: context
    analyses:
      - name: class-recall
        caption: The model predicts the rows that it was given, so any gap in recall is its own bias.

claims:  # The published figures are TabPFN v2's, at second hand.
  - name: Strong shift costs accuracy (β=5 minus no shift)
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE sweep = 'models' AND analysis = 'contrast' AND beta = 5
      AND dataset IS NULL AND model = (SELECT arg_min(model, position) FROM cells)
    expect: {lt: 0}
    published: -0.091
  - name: The model favours the majority class even on its own context (gap in recall)
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE sweep = 'own-context' AND term = 'majority − minority'
      AND dataset IS NULL AND model = (SELECT arg_min(model, position) FROM cells)
    expect: {gt: 0}
  - name: DistPFN raises accuracy at β=5
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE sweep = 'adjustments' AND analysis = 'gain' AND term = 'distpfn' AND beta = 5
      AND dataset IS NULL AND model = (SELECT arg_min(model, position) FROM cells)
    expect: {gt: 0}
    published: 0.042
  - name: DistPFN-T raises accuracy at β=5
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE sweep = 'adjustments' AND analysis = 'gain' AND term = 'distpfn-t' AND beta = 5
      AND dataset IS NULL AND model = (SELECT arg_min(model, position) FROM cells)
    expect: {gt: 0}
    published: 0.048
  - name: The oracle raises accuracy at β=5
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE sweep = 'adjustments' AND analysis = 'gain' AND term = 'oracle' AND beta = 5
      AND dataset IS NULL AND model = (SELECT arg_min(model, position) FROM cells)
    expect: {gt: 0}
    published: 0.057
  - name: DistPFN raises accuracy at β=1
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE sweep = 'adjustments' AND analysis = 'gain' AND term = 'distpfn' AND beta = 1
      AND dataset IS NULL AND model = (SELECT arg_min(model, position) FROM cells)
    expect: {gt: 0}
    published: 0.009
  - name: DistPFN-T raises accuracy at β=1
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE sweep = 'adjustments' AND analysis = 'gain' AND term = 'distpfn-t' AND beta = 1
      AND dataset IS NULL AND model = (SELECT arg_min(model, position) FROM cells)
    expect: {gt: 0}
    published: 0.014
  - name: DistPFN moves accuracy by under half a point without shift
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE sweep = 'adjustments' AND analysis = 'gain' AND term = 'distpfn' AND beta IS NULL
      AND dataset IS NULL AND model = (SELECT arg_min(model, position) FROM cells)
    expect: {gt: -0.005, lt: 0.005}
    published: 0
  - name: DistPFN-T moves accuracy by under half a point without shift
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE sweep = 'adjustments' AND analysis = 'gain' AND term = 'distpfn-t' AND beta IS NULL
      AND dataset IS NULL AND model = (SELECT arg_min(model, position) FROM cells)
    expect: {gt: -0.005, lt: 0.005}
    published: 0
  - name: EM lowers accuracy without shift
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE sweep = 'adjustments' AND analysis = 'gain' AND term = 'em' AND beta IS NULL
      AND dataset IS NULL AND model = (SELECT arg_min(model, position) FROM cells)
    expect: {lt: 0}
    published: -0.017
  - name: BBSE lowers accuracy without shift
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE sweep = 'adjustments' AND analysis = 'gain' AND term = 'bbse' AND beta IS NULL
      AND dataset IS NULL AND model = (SELECT arg_min(model, position) FROM cells)
    expect: {lt: 0}
    published: -0.013
  - name: DistPFN-T is within 2 points of the oracle at β=5
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE analysis = 'oracle-gap' AND term = 'distpfn-t' AND beta = 5
      AND dataset IS NULL AND model = (SELECT arg_min(model, position) FROM cells)
    expect: {gt: -0.02}
    published: -0.009
  - name: Datasets that are shifted more gain more from DistPFN-T (Spearman's ρ at β=5)
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE analysis = 'gain-by-shift-spearman' AND adjustment = 'distpfn-t' AND beta = 5
      AND term = 'KL after the shift'
      AND dataset IS NULL AND model = (SELECT arg_min(model, position) FROM cells)
    expect: {gt: 0}
