"""A measure of every class, read at each dataset's largest and smallest one."""

import numpy as np

from tabsweep.orchestrator.comparison.evidence import Evidence

MAJORITY, MINORITY = "majority class", "minority class"


def with_extreme_classes(evidence: Evidence, measure: str) -> Evidence:
    """With the further measures MAJORITY and MINORITY."""
    query = "SELECT dataset, list(label ORDER BY n_rows, label) FROM classes GROUP BY dataset"
    by_size = dict(evidence.database.execute(query).fetchall())
    parts = evidence.parts_of(measure)
    columns = {name: np.full(len(evidence.frame), np.nan) for name in (MAJORITY, MINORITY)}
    for group in evidence.groups(["dataset"]):
        # A dataset that could not be read has no classes.
        if labels := by_size.get(group.keys["dataset"]):
            for name, label in ((MAJORITY, labels[-1]), (MINORITY, labels[0])):
                if label in parts:
                    columns[name][group.rows] = evidence.column(parts[label])[group.rows]
    return evidence.adding(**columns)
