SELECT e.analysis, e.metric, e.term, e.dataset, e.model, e.method, e.k, e.beta, e.perturbation,
       e.adjustment, e.baseline, e.estimate, e.ci_low, e.ci_high, e.p, e.p_adj, e.n, e.n_left_out,
       e.note, e.is_oracle, p.value AS published, p.source
FROM estimates e
LEFT JOIN published p
  ON p.job = e.job AND p.sweep = e.sweep AND p.analysis = e.analysis AND p.metric = e.metric
  AND p.term = e.term AND coalesce(p.variant, '') = e.variant
  AND p.dataset IS NOT DISTINCT FROM e.dataset AND p.beta IS NOT DISTINCT FROM e.beta
  AND coalesce(p.k = e.k, true) AND coalesce(regexp_full_match(e.model, p.beside), true)
WHERE e.job = {{ job | sql }} AND e.sweep = {{ sweep | sql }} AND e.analysis_index = {{ index }}
  AND e.analysis IN ({{ analyses | map("sql") | join(", ") }})
ORDER BY e.position
