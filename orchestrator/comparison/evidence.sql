SELECT cell_position, task_id, seed, split_seed, model_seed, status, device,
       hash(context_hash) AS context, classes_missing, n_test, split_overlap, fold, "repeat", {measures}
FROM planned WHERE list_contains($sweeps, sweep)
