-- `planned`, as if every lost result had ended at one extreme of its dataset. A dataset with no
-- result at all has no extremes, and stays as it is.
CREATE OR REPLACE VIEW planned AS
SELECT * EXCLUDE (is_lost, is_high, extreme) REPLACE (
    CASE WHEN is_lost THEN 'done' ELSE status END AS status,
    CASE WHEN NOT is_lost THEN error END AS error,
    CASE WHEN is_lost THEN coalesce(classes_missing, 0) ELSE classes_missing END AS classes_missing,
    CASE WHEN is_lost OR status = 'done' THEN map_concat(
        CASE WHEN is_high THEN extreme.highest_extras ELSE extreme.lowest_extras END, extras
    ) END AS extras,
    {measures}
) FROM (
    SELECT p.*, x AS extreme, {is_high} AS is_high,
           p.status IN ('failed', 'pending') AND x.dataset IS NOT NULL AS is_lost
    FROM planned_as_run p LEFT JOIN extreme_scores x ON x.sweep = p.sweep AND x.dataset = p.dataset
)
