"""`distil` against its targets, on datasets that did not tune it: python -m benchmarks.distil."""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.datasets import make_classification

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


def show_rare_class(folder: Path) -> None:
    X, y = make_classification(5_000, 12, n_informative=6, weights=[0.98], flip_y=0, random_state=0)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(folder / "rare.csv", index=False)
    job = {
        "datasets": [{"path": str(folder / "rare.csv"), "target": "y"}],
        "models": ["mini"],
        "seeds": [0, 1, 2],
        "sweeps": {"small": {"methods": ["herding", "distil"], "k": [32]}, "all": {"k": ["full"]}},
    }
    found = tabsweep.run({"name": "rare", **job}, folder / "rare.duckdb", quiet=True)
    contexts = ("herding 32", "distil 32", "random full")
    print("\nA class of 2%", found.sql(MEANS.format(metric="roc_auc", contexts=contexts)), sep="\n")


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
        show_rare_class(Path(folder))


if __name__ == "__main__":
    main()
