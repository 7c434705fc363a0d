SELECT model, adjustment, method,
       (x - avg(x) OVER cell) / nullif(stddev_pop(x) OVER cell, 0) AS x,
       (y - avg(y) OVER cell) / nullif(stddev_pop(y) OVER cell, 0) AS y
FROM (
  SELECT *, {{ x }} AS x, {{ y }} AS y FROM planned
  WHERE job = {{ job | sql }} AND sweep IN ({{ sweeps | map("sql") | join(", ") }}) AND status = 'done'
)
WINDOW cell AS (PARTITION BY dataset, model, k, beta, perturbation, adjustment)
ORDER BY hash(task_id), cell_position LIMIT 3000
