"""A measure of every class, read at each dataset's largest and smallest one."""

import numpy as np

from tabsweep.orchestrator.comparison.outcomes import Outcomes

MAJORITY, MINORITY = "majority class", "minority class"


def with_extreme_classes(outcomes: Outcomes, measure: str) -> Outcomes:
    """With the further measures MAJORITY and MINORITY."""
    query = "SELECT dataset, list(label ORDER BY n_rows, label) FROM classes GROUP BY dataset"
    by_size = dict(outcomes.database.execute(query).fetchall())
    parts = outcomes.parts_of(measure)
    columns = {name: np.full(len(outcomes.frame), np.nan) for name in (MAJORITY, MINORITY)}
    for group in outcomes.groups(["dataset"]):
        # A dataset that could not be read has no classes.
        if labels := by_size.get(group.keys["dataset"]):
            for name, label in ((MAJORITY, labels[-1]), (MINORITY, labels[0])):
                if label in parts:
                    columns[name][group.rows] = outcomes.column(parts[label])[group.rows]
    return outcomes.adding(**columns)
