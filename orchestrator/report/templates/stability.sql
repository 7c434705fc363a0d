SELECT s.dataset, s.model, s.method, s.k, s.beta, s.perturbation, s.adjustment,
       {{ columns }}, s.is_oracle, p.value AS published, p.source
FROM stability s
LEFT JOIN published p
  ON p.job = s.job AND p.sweep = s.sweep AND p.analysis = 'stability' AND p.metric = s.metric
  AND p.variant = {{ statistic | sql }} AND p.dataset = s.dataset AND p.k = s.k
  AND coalesce(p.term = s.method, true) AND coalesce(regexp_full_match(s.model, p.beside), true)
JOIN cells c
  ON c.job = s.job AND c.sweep = s.sweep AND c.dataset = s.dataset AND c.model = s.model
  AND c.method = s.method AND c.perturbation = s.perturbation AND c.adjustment = s.adjustment
  AND c.k IS NOT DISTINCT FROM s.k AND c.beta IS NOT DISTINCT FROM s.beta
WHERE s.job = {{ job | sql }} AND s.sweep = {{ sweep | sql }} AND s.metric = {{ metric | sql }}
ORDER BY c.position
