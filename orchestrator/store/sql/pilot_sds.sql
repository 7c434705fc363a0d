-- For each cell of a pilot, the largest sd among its adjustments.
SELECT cell, max(sd) FROM (
    SELECT c.cell, stddev({value}) AS sd
    FROM planned p JOIN cells c ON c."position" = p.cell_position
    WHERE p.sweep = $sweep AND p.status = 'done' GROUP BY c.cell, c."position"
) WHERE sd IS NOT NULL GROUP BY cell
