"""Margins of a table that is never built whole, and their sums of n log n, which are all that a likelihood needs."""

import math
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from medgraph.core import limits
from medgraph.core.arrays import Floats, Ints, group_rows
from medgraph.graphs.masks import members
from medgraph.study.table import Table

LARGEST_LATTICE = 20_000  # cells in all margins together
MOST_PAIRED_LEVELS = 6  # on average; with more, counting pair by pair is quicker than a matrix product
ROWS_AT_ONCE = 8_192


class Margins:
    def __init__(self, table: Table, counts: Floats | None = None) -> None:
        self.table, self.shape = table, table.shape
        self.counts = table.counts if counts is None else counts
        self._entropies: dict[int, float] = {}

    def shape_of(self, mask: int) -> tuple[int, ...]:
        return tuple(self.shape[place] for place in members(mask))

    def cells(self, mask: int) -> int:
        return math.prod(self.shape_of(mask))

    def of(self, mask: int) -> Floats:
        """The margin, with one axis a member."""
        limits.check(self.cells(mask), limits.TABLE_CELLS, "cells in one margin", "Use smaller terms, or fewer levels.")
        cell = np.zeros(len(self.counts), np.intp)
        for place in members(mask):
            cell = cell * self.shape[place] + self.table.codes[place]
        return np.bincount(cell, self.counts, self.cells(mask)).reshape(self.shape_of(mask))

    def entropy(self, mask: int) -> float:
        """The sum of n log n."""
        if mask not in self._entropies:
            if self.cells(mask) <= min(limits.TABLE_CELLS, 16 * len(self.counts)):
                counts = self.of(mask)
            else:
                kind = group_rows((self.table.codes[place] for place in members(mask)), len(self.counts))[1]
                counts = np.bincount(kind, self.counts)
            self._entropies[mask] = float(xlogy(counts, counts).sum())
        return self._entropies[mask]


def cells_in_margin(shape: tuple[int, ...], axes: tuple[int, ...]) -> Ints:
    """For each cell of a table, read flat, its cell in the margin of these axes."""
    kept = [size if axis in axes else 1 for axis, size in enumerate(shape)]
    return np.broadcast_to(np.arange(math.prod(kept), dtype=np.uint32).reshape(kept), shape).ravel()


def pair_counts(table: Table, counts: Floats, first_level: int = 0) -> Floats:
    """Every two-way table, as a block of the cross product of the indicators of the levels from `first_level` on."""
    widths = np.array(table.shape) - first_level
    variable = np.repeat(np.arange(len(widths)), widths)
    level = (np.arange(len(variable)) - (np.cumsum(widths) - widths)[variable] + first_level).astype(np.uint8)[:, None]
    products = np.zeros((len(variable), len(variable)))
    for is_single in (True, False):
        rows = np.flatnonzero((counts == 1) if is_single else (counts != 1) & (counts > 0))
        for first in range(0, len(rows), ROWS_AT_ONCE):
            block = rows[first : first + ROWS_AT_ONCE]
            indicators = (table.codes.take(block, axis=1)[variable] == level).astype(np.float32)
            # Single precision is exact for so few ones, and twice as fast.
            products += (indicators if is_single else indicators * counts[block]) @ indicators.T
    return products


class BulkEntropies:
    """The margins that every search needs, found together: all of a small table's, or all pairs of a wide one's."""

    def __init__(self, table: Table) -> None:
        self.table, self.shape = table, table.shape
        n_variables = len(self.shape)
        self.is_lattice = math.prod(size + 1 for size in self.shape) <= LARGEST_LATTICE and n_variables < 16
        self.is_paired = not self.is_lattice and np.mean(self.shape) <= MOST_PAIRED_LEVELS

    def keys(self, variable_keys: Ints) -> Ints:
        """For each margin, the exclusive or of its variables' keys."""
        if self.is_lattice:
            return np.array(
                [np.bitwise_xor.reduce(variable_keys[list(members(mask))]) for mask in range(2 ** len(self.shape))]
            )
        first, second = np.triu_indices(len(self.shape) if self.is_paired else 0, 1)
        return variable_keys[first] ^ variable_keys[second]

    def __call__(self, counts: Floats) -> Floats:
        """Rows of counts x margins."""
        if self.is_lattice:
            from medgraph.loglinear.kernels import lattice_entropies

            entropies = np.empty((len(counts), 2 ** len(self.shape)))
            lattice_entropies(counts, *self._lattice, entropies)
            return entropies
        return np.array([self._pairs(row) for row in counts]) if self.is_paired else np.empty((len(counts), 0))

    @cached_property
    def _lattice(self) -> tuple[Ints, Ints, Ints, Ints, Floats]:
        margins, whole = Margins(self.table), 2 ** len(self.shape) - 1
        starts = np.cumsum([0, *map(margins.cells, range(whole + 1))])
        sources, targets = [], []
        for mask in reversed(range(whole)):
            parent = mask | 1 << min(members(whole & ~mask), key=self.shape.__getitem__)
            axes = tuple(map(members(parent).index, members(mask)))
            sources.append(np.arange(starts[parent], starts[parent + 1]))
            targets.append(starts[mask] + cells_in_margin(margins.shape_of(parent), axes))
        cell = starts[whole] + np.ravel_multi_index(tuple(self.table.codes), self.shape)
        cell, source, target = (
            part.astype(np.uint32) for part in (cell, np.concatenate(sources), np.concatenate(targets))
        )
        whole_numbers = np.arange(min(self.table.n, 2**16) + 1)
        return cell, source, target, starts[1:], xlogy(whole_numbers, whole_numbers)

    def _pairs(self, counts: Floats) -> Floats:
        starts, products = np.cumsum([0, *self.shape]), pair_counts(self.table, counts)
        sums = np.add.reduceat(np.add.reduceat(xlogy(products, products), starts[:-1], axis=0), starts[:-1], axis=1)
        return sums[np.triu_indices(len(self.shape), 1)]
