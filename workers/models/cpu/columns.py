"""Takes whole columns out of (tables, rows, columns, width), with each repeated query cell once.

Within a column, a query's cell attends only to the context, so equal cells get equal outputs.
Nominal, sparse and rounded columns repeat most of theirs.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from tabsweep.workers.models.cpu.compiling import helper, launch

Array = np.ndarray


class DistinctCells:
    """The columns of all the tables are numbered together, table by table."""

    def __init__(self, x: Tensor, n_context: int) -> None:
        """x is contiguous."""
        tables, rows, columns, width = x.shape
        self.x, self.sizes = x, (rows, columns, width)
        # For each column, the rows that are kept; and for each of its rows, its place among those.
        self.kept, self.places = torch.zeros((2, tables * columns, rows), dtype=torch.int32)
        self.counts = torch.empty(tables * columns, dtype=torch.int32)
        slots = torch.empty(2 << rows.bit_length(), dtype=torch.int32)
        bits = x.view(torch.int16)
        tensors = bits, self.kept, self.places, self.counts, slots
        launch(_find, tensors, n_context, rows, columns, bits.shape[-1])

    def groups(self, most_numbers: int) -> Iterator[Tensor]:
        """Columns of about one length, as many as hold so many numbers."""
        counts, order = self.counts.sort(descending=True, stable=True)
        start = 0
        while start < len(order):
            at_once = max(1, most_numbers // (int(counts[start]) * self.x.shape[-1]))
            yield order[start : start + at_once]
            start += at_once

    def take(self, columns: Tensor) -> Tensor:
        """Each as a table of one column. The shorter ones are padded with their first cell."""
        length = int(self.counts[columns].max())
        taken = torch.empty((len(columns), length, 1, self.x.shape[-1]), dtype=self.x.dtype)
        launch(_take, (self.x, taken, columns, self.kept), length, *self.sizes)
        return taken

    def put_back(self, columns: Tensor, outputs: Tensor) -> None:
        """Overwrites those columns of x, every copy of a cell with its output."""
        tensors = self.x, outputs.to(self.x.dtype), columns, self.places
        launch(_put_back, tensors, outputs.shape[1], *self.sizes)


def _find(
    x: Array,
    kept: Array,
    places: Array,
    counts: Array,
    slots: Array,
    n_context: int,
    rows: int,
    columns: int,
    width: int,
) -> None:
    """With a hash table for each column, whose slots hold places among the kept rows."""
    step, last_slot = columns * width, len(slots) - 1
    for column in range(len(counts)):
        top = x[_start(column, rows, columns, width) :]
        own, count = column * rows, 0
        for slot in range(len(slots)):
            slots[slot] = -1
        for row in range(rows):
            place, cell = count, top[row * step :]
            if row >= n_context:
                slot = _hash(cell, width) & last_slot
                while slots[slot] >= 0 and _differ(
                    cell, top[kept[own + slots[slot]] * step :], width
                ):
                    slot = (slot + 1) & last_slot
                if slots[slot] < 0:
                    slots[slot] = count
                place = slots[slot]
            places[own + row] = place
            if place == count:
                kept[own + count] = row
                count += 1
        counts[column] = count


def _take(
    x: Array,
    to: Array,
    chosen: Array,
    kept: Array,
    length: int,
    rows: int,
    columns: int,
    width: int,
) -> None:
    for index in range(len(chosen)):
        top = x[_start(chosen[index], rows, columns, width) :]
        for place in range(length):
            row = kept[chosen[index] * rows + place]
            _copy(to[(index * length + place) * width :], top[row * columns * width :], width)


def _put_back(
    x: Array,
    of: Array,
    chosen: Array,
    places: Array,
    length: int,
    rows: int,
    columns: int,
    width: int,
) -> None:
    for index in range(len(chosen)):
        top = x[_start(chosen[index], rows, columns, width) :]
        for row in range(rows):
            place = places[chosen[index] * rows + row]
            _copy(top[row * columns * width :], of[(index * length + place) * width :], width)


@helper
def _start(column: int, rows: int, columns: int, width: int) -> int:
    return (column // columns * rows * columns + column % columns) * width


@helper
def _hash(cell: Array, width: int) -> int:
    mixed = 0
    for d in range(width):
        mixed += int(cell[d]) * (2 * d + 1)
    return mixed * 2_654_435_761 >> 24


@helper
def _differ(one: Array, other: Array, width: int) -> bool:
    bits = 0
    for d in range(width):
        bits |= int(one[d] ^ other[d])
    return bits != 0


@helper
def _copy(to: Array, of: Array, width: int) -> None:
    for d in range(width):
        to[d] = of[d]
