# yaml-language-server: $schema=job.schema.json
name: demo
description: How much does the score depend on which k rows the model is shown?
datasets: [builtin:wdbc, builtin:wine, builtin:iris, builtin:digits, builtin:diabetes]
models: [mini]
k: [16, 32, 64, 100]
seeds: {count: 10}
