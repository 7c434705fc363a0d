SELECT d.dataset, d.term, d.estimate, p.value AS published, p.source
FROM (
  SELECT *, unnest(['rows', 'features', 'classes', 'smallest / largest class']) AS term,
         unnest([n_rows, n_features, nullif(n_classes, 0), round(balance, 2)]) AS estimate,
         unnest([1, 2, 3, 4]) AS place
  FROM datasets WHERE job = {{ job | sql }}
) d
LEFT JOIN published p
  ON p.job = d.job AND p.analysis = 'datasets' AND p.dataset = d.dataset AND p.term = d.term
ORDER BY lower(d.dataset), place
