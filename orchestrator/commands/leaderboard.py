"""A leaderboard from a table of errors that was made anywhere."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tabsweep.orchestrator.inference.standings import standings
from tabsweep.orchestrator.reducer.others import check_one_spelling
from tabsweep.schemas.errors import InputError, unknown

ERROR = "metric_error"


def leaderboard(frame: Any, anchor: Any, impute: str | None) -> pd.DataFrame:
    errors = _by_split(frame if isinstance(frame, pd.DataFrame) else pa.table(frame).to_pandas())
    if anchor is not None and anchor not in errors:
        raise InputError(unknown("anchor", str(anchor), list(map(str, errors.columns))))
    if impute not in (None, "anchor") or (impute and anchor is None):
        raise InputError('to impute, pass impute="anchor" and name the anchor.')
    is_missing = errors.isna()
    if impute:
        errors = errors.mask(is_missing, errors[anchor], axis=0)
    is_whole = errors.notna().all(axis=1)
    if len(errors.columns) < 2 or not is_whole.any():
        raise InputError("a leaderboard needs two methods, and a split that all methods finished.")
    if not is_whole.all():
        lacking = ", ".join(map(str, errors.columns[errors.isna().any()][:10]))
        warnings.warn(
            f"{(~is_whole).sum():,} of {len(errors):,} splits are left out, since they lack "
            + lacking
            + ("." if impute else '. With impute="anchor", its errors stand in.'),
            stacklevel=3,
        )
    errors, anchored = errors[is_whole], None if anchor is None else errors.columns.get_loc(anchor)
    found = standings(errors.to_numpy(), errors.index.codes[0], anchored)
    columns = {name: getattr(found, name) for name in ("elo", "elo_low", "elo_high")}
    columns |= {
        name: getattr(found, name).mean(axis=0) for name in ("rank", "winrate", "improvability")
    }
    if impute:
        columns["imputed"] = is_missing[is_whole].groupby(level=0).mean().mean().to_numpy()
    return pd.DataFrame(columns, errors.columns).sort_values("elo", ascending=False, kind="stable")


def _by_split(frame: pd.DataFrame) -> pd.DataFrame:
    """A row for each split and a column for each method. Several seeds are averaged."""
    keys = ["dataset", *(["repeat"] if "repeat" in frame else []), "fold", "method"]
    for name in (*keys, ERROR):
        if name not in frame:
            raise InputError(unknown("column", name, list(map(str, frame.columns))))
        if list(frame.columns).count(name) > 1:
            raise InputError(f"more than one column is called {name!r}. Drop one of them.")
        if name != ERROR and frame[name].isna().any():
            raise InputError(
                f"some rows have no {name}. Without folds, use `split_seed` as the fold."
            )
    for name in ("dataset", "method"):
        check_one_spelling(name, map(str, frame[name].unique()))
    if "seed" not in frame and frame.duplicated(keys).any():
        raise InputError(
            f"some rows share their {', '.join(keys)}. Keep one, or add a column `seed`."
        )
    if "seed" in frame and frame.duplicated([*keys, "seed"]).any():
        raise InputError(f"some rows share their {', '.join(keys)} and seed. Keep one of each.")
    values = pd.to_numeric(frame[ERROR], errors="coerce").astype(float)
    if (
        (values.isna() & frame[ERROR].notna()).any()
        or np.isinf(values).any()
        or (values < -1e-12).any()
    ):
        raise InputError(
            f"{ERROR} must hold finite numbers from 0, lower being better, or be empty."
        )
    grouped = values.clip(lower=0).groupby([frame[key] for key in keys], observed=True)
    # A mean over the seeds that finished would hide those that failed.
    return grouped.mean().where(grouped.count() == grouped.size()).unstack("method")
