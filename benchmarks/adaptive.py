"""Does adaptive replication keep its coverage? Resamples the real AUCs of a finished database."""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import t

from tabsweep.orchestrator.planning.adaptive import seeds_needed
from tabsweep.orchestrator.store.reader import read
from tabsweep.schemas.seeds import AdaptiveSeeds

DESIGN = AdaptiveSeeds(pilot=10, max=100, until_ci=0.01)
TRIALS = 400


def covers(draws: np.ndarray, truth: float) -> bool:
    error = draws.std(ddof=1) / np.sqrt(len(draws))
    return abs(draws.mean() - truth) <= t.ppf(0.975, len(draws) - 1) * error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("db", type=Path, help="such as that of jobs/context_size.yaml")
    with read(parser.parse_args().db) as database:
        cells = database.sql(
            """SELECT list(roc_auc ORDER BY seed) FROM planned
               WHERE status = 'done' AND k IS NOT NULL
               GROUP BY job, cell_position HAVING count(*) >= 20 ORDER BY job, cell_position"""
        ).fetchall()
    rng, outcomes = np.random.default_rng(0), []
    for (values,) in cells:
        for draws in rng.choice(values, (TRIALS, DESIGN.pilot + DESIGN.max)):
            pilot, fresh = np.split(draws, [DESIGN.pilot])
            n, truth = seeds_needed(pilot.std(ddof=1), DESIGN), np.mean(values)
            outcomes.append((covers(fresh[:n], truth), covers(fresh, truth), DESIGN.pilot + n))
    adaptive, fixed, spent = np.mean(outcomes, axis=0)
    print(
        f"{len(cells)} cells: adaptive intervals cover {adaptive:.1%} with {spent:.0f} seeds on "
        f"average, pilot included; a fixed {DESIGN.max} seeds cover {fixed:.1%}."
    )


if __name__ == "__main__":
    main()
