"""The seeds of a cell's tasks."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tabsweep.schemas.identity import digest
from tabsweep.schemas.job import Sweep
from tabsweep.schemas.seeds import AdaptiveSeeds, CrossedSeeds, SeedDesign, SeedRange
from tabsweep.schemas.splitter import Splitter


@dataclass(frozen=True)
class SeedSet:
    """A split or model seed that is not given follows the draw seed."""

    draws: Sequence[int]
    splits: Sequence[int] | None = None
    models: Sequence[int] | None = None

    def __len__(self) -> int:
        return len(self.draws) * len(self.splits or [0]) * len(self.models or [0])

    def __iter__(self) -> Iterator[tuple[int, int, int]]:
        for draw in self.draws:
            yield from itertools.product([draw], self.splits or [draw], self.models or [draw])

    @cached_property
    def digest(self) -> str:
        return digest(self.draws, self.splits, self.models)


def most_seeds(seeds: SeedDesign) -> int:
    if isinstance(seeds, AdaptiveSeeds):
        return seeds.pilot + seeds.max
    if isinstance(seeds, CrossedSeeds):
        return len(seeds.split) * len(seeds.draw) * len(seeds.model)
    return seeds.count if isinstance(seeds, SeedRange) else len(seeds)


def first_seeds(sweep: Sweep, splitter: Splitter) -> SeedSet:
    """All the seeds of a fixed design, or the pilot of an adaptive one."""
    seeds = sweep.seeds
    pinned = splitter.indices or (None if sweep.split.seed == "each" else [sweep.split.seed])
    if isinstance(seeds, CrossedSeeds):
        crossed = "split" in seeds.model_fields_set and not splitter.indices
        return SeedSet(seeds.draw, seeds.split if crossed else pinned or [0], seeds.model)
    if isinstance(seeds, AdaptiveSeeds):
        return SeedSet(range(seeds.start, seeds.start + seeds.pilot), pinned)
    if isinstance(seeds, SeedRange):
        return SeedSet(range(seeds.start, seeds.start + seeds.count), pinned)
    return SeedSet(seeds, pinned)
