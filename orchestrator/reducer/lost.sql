-- The cells with a result that is missing for a reason that may depend on the draw.
SELECT {axes}, bool_or(status <> 'done') AS has_lost_tasks
FROM planned JOIN extreme_scores USING (sweep, dataset)
WHERE status IN ('failed', 'pending')
   OR status = 'done' AND NOT list_has_all(map_keys(extras), scalars)
GROUP BY ALL ORDER BY min(cell_position)
