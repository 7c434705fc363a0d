SELECT model, coalesce(weights, 'none: fitted on each context') AS weights,
       left(checkpoint_sha256, 12) AS sha256, device, compute_precision AS "precision",
       driver_hardware AS "driver's machine", count(DISTINCT task_id) AS tasks
FROM provenance WHERE job = {{ job | sql }} GROUP BY ALL ORDER BY ALL
