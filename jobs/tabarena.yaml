# yaml-language-server: $schema=job.schema.json
name: tabarena
description: >-
  TabArena's protocol (OpenML suite 457): each task's official three folds, in ten repeats under
  2,500 rows and otherwise three, judged by Elo. On top of it, how much of the training rows an
  in-context model needs. Models run with their defaults, without TabArena's tuning and bagging.
models: [{name: tabpfn, version: v3}, random-forest, lightgbm, linear]

sweeps:
  small:
    datasets: &small [
      openml-task:363612, openml-task:363614, openml-task:363615, openml-task:363621,
      openml-task:363625, openml-task:363626, openml-task:363629, openml-task:363671,
      openml-task:363674, openml-task:363675, openml-task:363682, openml-task:363684,
      openml-task:363685, openml-task:363711, openml-task:363696, openml-task:363698,
      openml-task:363707]
    split: {official: true, folds: 3, repeats: 10}

  large:
    datasets: &large [
      openml-task:363613, openml-task:363616, openml-task:363618, openml-task:363619,
      openml-task:363620, openml-task:363623, openml-task:363624, openml-task:363627,
      openml-task:363628, openml-task:363630, openml-task:363631, openml-task:363632,
      openml-task:363672, openml-task:363673, openml-task:363676, openml-task:363677,
      openml-task:363678, openml-task:363679, openml-task:363681, openml-task:363683,
      openml-task:363686, openml-task:363689, openml-task:363691, openml-task:363693,
      openml-task:363694, openml-task:363697, openml-task:363699, openml-task:363700,
      openml-task:363702, openml-task:363704, openml-task:363705, openml-task:363706,
      openml-task:363708, openml-task:363712]
    split: {official: true, folds: 3, repeats: 3}
    analyses:
      # To stand beside published results for each split, add `others: FILE.csv`.
      - {name: leaderboard, include: [small], anchor: random-forest, impute: anchor}

  context-size-small: &by-size
    datasets: *small
    split: {official: true, folds: 3, repeats: 1}
    first_models: 1
    k_fraction: [0.05, 0.1, 0.25, 0.5, 1]

  context-size:
    <<: *by-size
    datasets: *large
    analyses:
      - {name: leaderboard, include: [context-size-small], vary: k_fraction, anchor: 1}
      - name: contrast
        include: [context-size-small]
        vary: k_fraction
        baseline: 1
        metric: metric_error
