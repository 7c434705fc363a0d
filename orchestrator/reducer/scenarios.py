"""Makes the views show what they would if the missing results were at their extremes."""

import math
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from tabsweep.orchestrator.inference.finding import Finding
from tabsweep.orchestrator.reducer.stability import stability_table
from tabsweep.orchestrator.store.database import Connection, literal
from tabsweep.orchestrator.store.layout import quoted
from tabsweep.orchestrator.store.reader import records
from tabsweep.schemas.axes import AXES
from tabsweep.schemas.measures import STANDARD_MEASURES

_EXTREMES, _LOST, _FILLED = (
    Path(__file__).with_name(f"{name}.sql").read_text(encoding="utf-8")
    for name in ("extremes", "lost", "filled")
)
VIEWS_OF_RESULTS = ("planned", "results", "scores", "stability", "contexts", "predictions")


def reads(query: str, *views: str) -> bool:
    """Whether the query may read one of these views. DuckDB takes a quoted name too."""
    code = re.sub(r"'(?:(\w+)|[^']*)'|--[^\n]*", r" \1 ", query)
    return bool(re.search(rf"\b({'|'.join(views)})\b", code, re.IGNORECASE))


def show_as(database: Connection, view: str, table: pa.Table, job: str) -> None:
    database.register(f"fresh_{view}", table)
    database.execute(
        f"CREATE OR REPLACE VIEW {view} AS SELECT {literal(job)} AS job, * FROM fresh_{view}"
    )


class Scenarios:
    """Only the views that `queries` read are changed."""

    def __init__(
        self,
        database: Connection,
        job: str,
        fresh: Mapping[str, pa.Table],
        findings: Sequence[Finding],
        queries: Sequence[str],
    ) -> None:
        self.database, self.job, self.fresh, self.findings = database, job, fresh, findings
        self.reads_stability = any(reads(query, "stability") for query in queries)
        self.lost_cells = []
        if any(reads(query, *VIEWS_OF_RESULTS) for query in queries):
            ranges = (
                f'min("{name}") AS lowest_{name}, max("{name}") AS highest_{name}'
                for name in STANDARD_MEASURES
            )
            database.execute(_EXTREMES.format(ranges=", ".join(ranges)))
            self.lost_cells = records(database, _LOST.format(axes=quoted(AXES)))

    @property
    def has_lost_tasks(self) -> bool:
        return any(cell["has_lost_tasks"] for cell in self.lost_cells)

    def each(self) -> Generator[None]:
        """Sets up one scenario after another, and at the end puts the views back."""
        if not self.lost_cells and all(math.isnan(one.at_least) for one in self.findings):
            return
        self.database.execute("ALTER VIEW planned RENAME TO planned_as_run")
        try:
            for chosen in self._sides():
                for is_high in (f"({chosen})", f"NOT ({chosen})"):
                    self._fill_results(is_high)
                    self._move_estimates(is_high)
                    yield
        finally:
            self.database.execute("DROP VIEW IF EXISTS planned")
            self.database.execute("ALTER VIEW planned_as_run RENAME TO planned")
            for view, table in self.fresh.items():
                show_as(self.database, view, table, self.job)

    def _sides(self) -> Iterator[str]:
        """Conditions for the results that go to one extreme, while the rest go to the other.

        First all of them, for a claim about a mean. Then each level, for one about a difference.
        """
        yield "true"
        moved = [index for index, one in enumerate(self.findings) if not math.isnan(one.at_least)]
        estimates = self.fresh["estimates"].select(list(AXES)).take(pa.array(moved, pa.int64()))
        affected = self.lost_cells + estimates.to_pylist()
        for axis in (name for name in AXES if name != "dataset"):
            levels = list(dict.fromkeys(row[axis] for row in affected))
            # With two levels, the second's scenarios are the first's.
            for level in levels if len(levels) > 2 else levels[:-1]:
                value = "NULL" if level is None else literal(level)
                yield f'p."{axis}" IS NOT DISTINCT FROM {value}'

    def _fill_results(self, is_high: str) -> None:
        if not self.lost_cells:
            self.database.execute("CREATE OR REPLACE VIEW planned AS FROM planned_as_run")
            return
        measures = (
            f"""coalesce("{name}", CASE WHEN is_lost AND is_high THEN extreme.highest_{name}
                                        WHEN is_lost THEN extreme.lowest_{name} END) AS "{name}" """
            for name in STANDARD_MEASURES
        )
        self.database.execute(_FILLED.format(is_high=is_high, measures=", ".join(measures)))
        if self.reads_stability:
            show_as(self.database, "stability", stability_table(self.database), self.job)

    def _move_estimates(self, is_high: str) -> None:
        """Their intervals are wide enough already, but a claim may make its own from them."""
        table = self.fresh["estimates"]
        for end in ("at_least", "at_most"):
            ends = [getattr(one, end) for one in self.findings]
            table = table.append_column(end, pa.array(ends, pa.float64(), from_pandas=True))
        self.database.register("bounded_estimates", table)
        self.database.execute(
            f"""CREATE OR REPLACE VIEW estimates AS
                SELECT {literal(self.job)} AS job, * EXCLUDE (at_least, at_most) REPLACE (
                    coalesce(if({is_high}, at_most, at_least), estimate) AS estimate)
                FROM bounded_estimates p"""
        )
