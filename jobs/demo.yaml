# yaml-language-server: $schema=job.schema.json
name: demo
description: How much does AUC depend on which k rows the model is shown?
datasets: [builtin:wdbc, builtin:wine, builtin:iris, builtin:digits]
models: [mini]
k: [16, 32, 64, 100]
seeds: {count: 10}
