SELECT dataset, source, coalesce(class_names[positive + 1], '') AS "positive class",
       CASE WHEN set_aside IS NULL THEN 'not recorded' ELSE coalesce(array_to_string(
           [entry.key || ' (' || entry.value || ')' FOR entry IN map_entries(set_aside)], ', '), '')
       END AS "columns set aside"
FROM latest_plans JOIN plan_datasets USING (plan_id)
WHERE job = {{ job | sql }} ORDER BY lower(dataset)
