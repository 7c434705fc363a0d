# yaml-language-server: $schema=job.schema.json
name: context-size
description: The first experiment of arXiv 2607.26628; how stable is AUC across random contexts?
datasets: [openml:37, openml:31, openml:54, openml:1510, openml:15, openml:1464, openml:59,
           openml:40, openml:41, openml:40981, openml:53, openml:40984, openml:60, openml:44,
           openml:1067]
preprocessing: ordinal
split: {test_size: 0.2, seed: 0}
models: [{name: tabpfn, version: v3}]
k: [16, 32, 64, 128, 256, full]
seeds: {start: 1000, count: 20}
