SELECT cell_position, seed, model_seed, split_seed, status = 'done' AS is_done,
       hash(context_hash) AS context, coalesce(classes_missing = 0, false) AS is_complete,
       coalesce(split_overlap, 'nan') AS overlap, is_backtest IS TRUE AS is_window, {metrics}
FROM planned WHERE status <> 'skipped' AND sweep NOT LIKE '% (pilot)'
