SELECT e.analysis, e.metric, e.term, {% for axis in axes %}e.{{ axis | name }}, {% endfor +%}
       e.baseline, e.estimate, e.ci_low, e.ci_high, e.p, e.p_adj, e.n, e.n_left_out,
       e.note, e.is_oracle, e.parameter, e.parameter_value, p.value AS published, p.source
FROM estimates e
LEFT JOIN published p
  ON p.job = e.job AND p.sweep = e.sweep AND p.analysis = e.analysis AND p.metric = e.metric
  AND p.term = e.term AND coalesce(p.variant, '') = e.variant
{% for axis in published_axes %}
{% if axis == "dataset" or null_is_off_the_scale(axes[axis]) %}
  AND p.{{ axis | name }} IS NOT DISTINCT FROM e.{{ axis | name }}
{% else %}
  AND (p.{{ axis | name }} IS NULL OR p.{{ axis | name }} = e.{{ axis | name }})
{% endif %}
{% endfor %}
  AND coalesce(regexp_full_match(e.model, p.beside), true)
WHERE e.job = {{ job | sql }} AND e.sweep = {{ sweep | sql }} AND e.analysis_index = {{ index }}
  AND e.analysis IN ({{ analyses | map("sql") | join(", ") }})
{% if only_pooled %}
  AND e.dataset IS NULL
{% endif %}
ORDER BY e.position
