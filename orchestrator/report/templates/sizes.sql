SELECT sweep, dataset, method, k, min(n_context) AS "fewest rows", max(n_context) AS "most rows"
FROM results
WHERE job = {{ job | sql }} AND perturbation = 'none' AND n_context <> k AND k_fraction IS NULL
GROUP BY ALL ORDER BY ALL
