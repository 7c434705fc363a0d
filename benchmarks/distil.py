"""`distil` against its targets, on datasets that did not tune it: python -m benchmarks.distil."""

import argparse
import tempfile
from pathlib import Path

import tabsweep
from tabsweep.paths import EXAMPLE_JOBS

MEANS = """
PIVOT (
    SELECT dataset, method || ' ' || coalesce(k::VARCHAR, 'full') AS context, {metric} AS score
    FROM results WHERE status = 'done' AND {metric} IS NOT NULL
) ON context IN {contexts} USING avg(score) ORDER BY dataset"""
TABLES = {
    "roc_auc": ("random 32", "herding 32", "distil 32", "random full"),
    "accuracy": ("random 32", "herding 32", "distil 32", "random full"),
    "r2": ("random 64", "herding 64", "distil 64", "random 512", "random full"),
    "coverage": ("distil 64", "random 512"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--db", type=Path, help="keep the results here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        database = options.db or Path(folder, "results.duckdb")
        found = tabsweep.run(
            EXAMPLE_JOBS / "small_contexts.yaml", database, data_dir=options.data_dir
        )
        for metric, contexts in TABLES.items():
            table = found.sql(MEANS.format(metric=metric, contexts=contexts)).set_index("dataset")
            table.loc["mean"] = table.mean()
            print(f"\n{metric}\n{table.round(3).to_string()}")
        print(
            found.sql("SELECT k, median(select_s) FROM results WHERE method = 'distil' GROUP BY k")
        )
        print(*found.findings(), sep="\n")


if __name__ == "__main__":
    main()
