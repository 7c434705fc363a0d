"""`distil` against its targets, on datasets that did not tune it: python -m benchmarks.distil."""

import argparse
import tempfile
from pathlib import Path

import tabsweep
from tabsweep.paths import EXAMPLE_JOBS

MEANS = """
PIVOT (
    SELECT dataset, method || ' ' || coalesce(k::VARCHAR, 'full') AS context, {metric} AS score
    FROM results WHERE status = 'done'
) ON context IN {contexts} USING avg(score) ORDER BY dataset"""
SELECTING = "SELECT k, median(select_s) AS seconds FROM results WHERE method = 'distil' GROUP BY k"
Tables = dict[str, tuple[str, ...]]
CLASS_TABLES: Tables = {
    "roc_auc": ("random 32", "herding 32", "distil 32", "random full"),
    "accuracy": ("random 32", "herding 32", "distil 32", "random full"),
}
NUMBER_TABLES: Tables = {
    "r2": ("random 64", "herding 64", "distil 64", "random 512", "random full"),
    "coverage": ("distil 64", "random 512"),
}


def show(without: str, tables: Tables, data_dir: Path, database: Path) -> None:
    found = tabsweep.run(
        EXAMPLE_JOBS / "small_contexts.yaml",
        database,
        data_dir=data_dir,
        set=[f"sweeps.{without}=null", f"sweeps.random-{without}=null"],
        quiet=True,
    )
    for metric, contexts in tables.items():
        table = found.sql(MEANS.format(metric=metric, contexts=contexts)).set_index("dataset")
        table.loc["mean"] = table.mean()
        print(f"\n{metric}\n{table.round(3).to_string()}")
    print(found.sql(SELECTING), *found.findings(), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True)
    parser.add_argument("--regression-dir", type=Path, required=True)
    parser.add_argument("--db", type=Path, help="keep the results here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        database = options.db or Path(folder, "results.duckdb")
        show("numbers", CLASS_TABLES, options.data_dir, database)
        show("classes", NUMBER_TABLES, options.regression_dir, database)


if __name__ == "__main__":
    main()
