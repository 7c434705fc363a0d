SELECT cell_position, sweep, {axes}, is_oracle, task_type = 'regression' AS is_regression,
       count(*) FILTER (status = 'done') AS n_done,
       count(*) FILTER (status = 'failed') AS n_failed,
       count(*) FILTER (status = 'skipped') AS n_skipped
FROM planned WHERE sweep NOT LIKE '% (pilot)'
GROUP BY ALL HAVING count(*) FILTER (status <> 'skipped') > 0 ORDER BY cell_position
