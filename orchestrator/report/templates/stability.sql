{% macro same_cell(other) %}
{% for axis in axes %}
  AND {{ other }}.{{ axis | name }} IS NOT DISTINCT FROM s.{{ axis | name }}
{% endfor %}
{% endmacro %}
SELECT {% for axis in axes %}{{ 'CASE WHEN s.k_fraction IS NULL THEN s.k END AS ' if axis == 'k' else 's.' }}{{ axis | name }}, {% endfor +%}
{% if complete_only %}
       s.{{ statistic }}_complete AS estimate, s.n_complete AS n, s.n - s.n_complete AS n_left_out,
{% elif statistic == "mean" %}
       s.mean AS estimate, s.ci_low, s.ci_high, s.ci_kind AS note,
{% else %}
       s.cv AS estimate, s.cv_low AS ci_low, s.cv_high AS ci_high,
       CASE WHEN contains(s.ci_kind, {{ widened | sql }}) THEN {{ widened | sql }} END AS note,
{% endif %}
{% if not complete_only %}
       s.n, s.n_failed + s.n_skipped AS n_left_out,
{% endif %}
{% if has_constants %}
       f.share AS constant_share,
{% endif %}
       s.is_oracle, p.value AS published, p.source
FROM stability s
LEFT JOIN published p
  ON p.job = s.job AND p.sweep = s.sweep AND p.analysis = 'stability' AND p.metric = s.metric
  AND p.variant = {{ statistic | sql }} AND p.dataset = s.dataset
{% for axis in published_axes if axis != "dataset" %}
{% if axis in numeric_axes() %}
  AND p.{{ axis | name }} IS NOT DISTINCT FROM s.{{ axis | name }}
{% else %}
  AND (p.{{ axis | name }} IS NULL OR p.{{ axis | name }} = s.{{ axis | name }})
{% endif %}
{% endfor %}
  AND coalesce(p.term = s.method, true) AND coalesce(regexp_full_match(s.model, p.beside), true)
JOIN cells c ON c.job = s.job AND c.sweep = s.sweep
{{ same_cell("c") -}}
{% if has_constants %}
LEFT JOIN (
  SELECT cell_position, avg(coalesce(contains(flag, {{ constant | sql }}), false)::INT) AS share
  FROM planned WHERE job = {{ job | sql }} AND sweep = {{ sweep | sql }} AND status = 'done'
  GROUP BY cell_position
) f ON f.cell_position = c.position
{% endif %}
WHERE s.job = {{ job | sql }} AND s.sweep = {{ sweep | sql }} AND s.metric = {{ metric | sql }}
ORDER BY c.position
