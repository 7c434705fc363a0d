# yaml-language-server: $schema=job.schema.json
name: context-sampling
description: >-
  Every experiment of "Understanding Context Sampling in TabPFN on Small Tabular Datasets"
  (arXiv 2607.26628), and some that it lacks. An analysis labelled "paper" follows the paper's
  protocol; the one beside it is what we would do.
datasets: [openml:37, openml:31, openml:54, openml:1510, openml:15, openml:1464, openml:59,
           openml:40, openml:41, openml:40981, openml:53, openml:40984, openml:60, openml:44,
           openml:1067]
preprocessing: ordinal
split: {test_size: 0.2, seed: 0}
models: [{name: tabpfn, version: v3}]
k: [128]
published: published/context_sampling.csv

sweeps:
  size:
    k: [16, 32, 64, 128, 256]
    seeds: {start: 1000, count: 20}
    analyses:
      - name: stability
        caption: >-
          The paper's Figure 1 and Tables 2 and 3. It drops contexts that lack a class; we keep
          them, and give its way in the two closed tables.
      - {name: contrast, vary: k, baseline: 16}
      - name: correlation
        label: paper
        pool_over: [k]
        complete_only: true
        count_repeats: true
        caption: >-
          The paper's Table 4 and the left of its Figure 2. Pooled over k, which lowers shift
          and raises AUC at once.
      - name: correlation
        label: within k
        terms: [class_tv, feat_shift, diversity, mmd, feature_kl]
        caption: The same draws, compared only with others of their size.
      - name: thirds
        label: paper
        pool_over: [k]
        complete_only: true
        count_repeats: true
        caption: The paper's Table 5 and the right of its Figure 2, pooled over k.
      - {name: thirds, label: within k}
      - {name: mixed-effects, label: pooled over k, pool_over: [k]}
      - {name: mixed-effects, label: within k}
      - agreement

  full:
    k: [full]
    seeds: [1000]

  control:
    methods: [meanmatch-tight, stratified, far-from-centre]
    seeds: {start: 500, count: 15}
    analyses:
      - name: stability
        caption: >-
          The means of the paper's Table 6. Its "high", "random" and "low" representativeness are
          meanmatch-tight, stratified and far-from-centre.
      - name: contrast
        baseline: far-from-centre
        caption: The effect sizes of the paper's Table 6.

  disentangle:
    methods: [random, meanmatch-tight, meanmatch-diverse, cluster-offcenter, fps]
    seeds: {start: 300, count: 12}
    analyses:
      - name: partial-correlation
        label: paper
        include: [disentangle-kmeans]
        complete_only: true
        count_repeats: true
        caption: The paper's Table 7 and Figure 3.
      - name: mixed-effects
        label: paper
        include: [disentangle-kmeans]
        complete_only: true
        count_repeats: true
        caption: >-
          Every draw counts, as in the paper, although meanmatch-diverse always gives one context.
          The published random-slope fit lets only diversity's slope vary.
      - name: mixed-effects
        include: [disentangle-kmeans]
        caption: A repeated context counts once.

  disentangle-kmeans:
    methods: [kmeans]
    seeds: {start: 300, count: 3}

  selectors:
    methods: [random, kmeans, fps]
    seeds: [42, 123, 456]
    analyses:
      - {name: stability, caption: The paper's Table 8.}
      - {name: cost, margin: 0.03, caption: The paper's Figure 4 and the times of its Table 8.}

  robustness:
    seeds: [42, 123, 456]
    perturbations:
      - none
      - {name: duplicate, fraction: 0.1, label: duplicate 10%}
      - {name: duplicate, fraction: 0.3, label: duplicate 30%}
      - {name: duplicate, fraction: 0.5, label: duplicate 50%}
      - {name: duplicate, fraction: 0.7, label: duplicate 70%}
      - {name: drop, fraction: 0.1, label: drop 10%}
      - {name: drop, fraction: 0.2, label: drop 20%}
      - {name: drop, fraction: 0.3, label: drop 30%}
      - {name: drop, fraction: 0.5, label: drop 50%}
    analyses: [robustness]

  # From here on, beyond the paper.

  separation:
    methods: [meanmatch-own, meanmatch-tight, stratified]
    seeds: {start: 300, count: 12}
    analyses:
      - name: contrast
        baseline: stratified
        caption: >-
          The paper's mean matching pulls every class to one centre. meanmatch-own matches each
          class to its own mean: shift is as low, but the classes stay apart.
      - name: mixed-effects
        label: without separation
        include: [disentangle, disentangle-kmeans]
      - name: mixed-effects
        label: with separation
        include: [disentangle, disentangle-kmeans]
        terms: [diversity, feat_shift, class_separation]

  more-selectors:
    methods: [random, stratified, balanced, kmeans, fps, herding, facility-location, margin,
              {name: knn, group_size: 32, label: knn}, best-of]
    k: [32]
    seeds: [42, 123, 456]
    analyses: [cost, ranks]

  seeds:
    k: [64]
    seeds: {split: [0, 1, 2, 3], draw: [0, 1, 2], model: [0, 1]}
    analyses:
      - {name: variance, caption: The paper uses one split. This is how much noise that hides.}

claims:
  - name: CV of AUC at k=16 is more than twice that at k=128 (ratio, over datasets)
    sql: |
      WITH ratios AS (
        SELECT ln(max(cv) FILTER (k = 16) / max(cv) FILTER (k = 128)) AS r FROM stability
        WHERE sweep = 'size' AND metric = 'roc_auc' GROUP BY dataset
      ), pooled AS (  -- with a series for the 97.5% point of Student's t
        SELECT avg(r) AS mean, count(r) - 1 AS df, stddev(r) / sqrt(count(r)) AS se,
               1.96 + 2.372 / df + 2.823 / df ^ 2 + 2.556 / df ^ 3 + 3 / df ^ 4 AS t FROM ratios
      )
      SELECT exp(mean), exp(mean - t * se), exp(mean + t * se) FROM pooled
    expect: {gt: 2}
    published: 6.2  # from its Table 3
  - name: Larger contexts are more accurate (k=128 minus k=16)
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE sweep = 'size' AND analysis = 'contrast' AND k = 128 AND dataset IS NULL
    expect: {gt: 0}
    published: 0.090  # from its Table 2
  - name: Shifted random draws score lower, pooled over k as in the paper (r)
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates WHERE analysis = 'correlation'
      AND variant = 'paper' AND term = 'feat_shift' AND dataset IS NULL
    expect: {lt: 0}
    published: -0.55
  - name: Shifted random draws score lower than others of their size (r)
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates WHERE analysis = 'correlation'
      AND variant = 'within k' AND term = 'feat_shift' AND dataset IS NULL
    expect: {lt: 0}
  - name: The most representative third beats the least representative
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE analysis = 'thirds' AND variant = 'paper' AND dataset IS NULL
    expect: {gt: 0}
    published: 0.047  # from its Table 5 and logs
  - name: Matching the means hurts (high minus low representativeness)
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates WHERE sweep = 'control'
      AND analysis = 'contrast' AND term = 'meanmatch-tight' AND dataset IS NULL
    expect: {lt: 0}
    published: -0.108  # from its Table 6
  - name: Diversity predicts AUC, in the paper's random-intercept model
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates WHERE sweep = 'disentangle'
      AND analysis = 'mixed-effects-intercept' AND variant = 'paper' AND term = 'diversity'
    expect: {gt: 0}
    published: 0.23
  - name: Shift does not (within ±0.1), in the paper's random-intercept model
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates WHERE sweep = 'disentangle'
      AND analysis = 'mixed-effects-intercept' AND variant = 'paper' AND term = 'feat_shift'
    expect: {gt: -0.1, lt: 0.1}
    published: -0.01
  - name: Diversity predicts AUC, with random slopes
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates WHERE sweep = 'disentangle'
      AND analysis = 'mixed-effects' AND variant = '' AND term = 'diversity'
    expect: {gt: 0}
    published: 0.25
  - name: Diversity still predicts AUC once class separation is accounted for
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE analysis = 'mixed-effects' AND variant = 'with separation' AND term = 'diversity'
    expect: {gt: 0}
  - name: k-means is within 3 AUC points of random
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE sweep = 'selectors' AND analysis = 'cost-equivalence' AND term = 'kmeans'
    expect: {gt: -0.03, lt: 0.03}
    published: 0.002  # from its Table 8
  - name: Farthest-point sampling is within 3 AUC points of random
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE sweep = 'selectors' AND analysis = 'cost-equivalence' AND term = 'fps'
    expect: {gt: -0.03, lt: 0.03}
    published: -0.003  # from its Table 8
  - name: k-means costs over 100 times what random does (power of ten)
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE sweep = 'selectors' AND analysis = 'cost-log10-ratio' AND term = 'kmeans'
    expect: {gt: 2}
    published: 2.87
  - name: Duplicating 70% of the rows moves AUC by under 1.5 points
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE analysis = 'robustness-equivalence' AND term = 'duplicate 70%'
    expect: {gt: -0.015, lt: 0.015}
  - name: Dropping half the rows lowers AUC, by under 5 points
    sql: |
      SELECT estimate, ci_low, ci_high FROM estimates
      WHERE analysis = 'robustness' AND term = 'drop 50%' AND dataset IS NULL
    expect: {gt: -0.05, lt: 0}
