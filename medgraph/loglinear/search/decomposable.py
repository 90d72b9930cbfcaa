"""The decomposable space: chordal graphs, whose likelihoods are sums over margins."""

import math
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from medgraph.core import limits
from medgraph.core.arrays import Floats, Ints, group_rows
from medgraph.core.errors import MedgraphError
from medgraph.graphs.enumeration import decomposable_models
from medgraph.graphs.masks import Generators, cliques, members
from medgraph.graphs.primes import is_decomposable
from medgraph.loglinear.margins import BulkEntropies, Margins
from medgraph.loglinear.search import chordal_kernel
from medgraph.loglinear.search.spaces import Ends, Space, Step, Trace

NEAR_MOVES = 20


class Decomposable(Space):
    most_enumerated = 6
    releases_lock = True

    def every_model(self) -> list[Generators]:
        return decomposable_models(len(self.table.variables))

    @cached_property
    def _entropies(self) -> tuple[BulkEntropies, Ints, Ints]:
        """A set's key is the exclusive or of its variables'. The low bits tell small sets apart exactly."""
        size = len(self.table.variables)
        keys = np.random.default_rng(0).integers(0, 2**63, size) if size > 16 else 1 << np.arange(size)
        bulk = BulkEntropies(self.table)
        return bulk, keys, bulk.keys(keys)

    @cached_property
    def _plan(self) -> tuple[Any, ...]:
        smallest = self.adjacency(self.required).astype(np.uint8)
        if smallest.any():
            start = cliques(self.required)
            if not is_decomposable(start):
                raise MedgraphError(
                    'The required edges form a cycle with no chord. Require a chord, or use space="graphical".'
                )
            limits.check(
                max(map(Margins(self.table).cells, start)),
                limits.TABLE_CELLS,
                "cells in a required margin",
                "Require less.",
            )
        movable = (1 - smallest - self.adjacency(self.forbidden) - np.eye(len(smallest))).astype(np.uint8)
        starts = np.array([smallest, smallest + movable])
        if self.backward and not self.from_forward and not is_decomposable(self.allowed_graph):
            # Forbidden edges leave no largest model, so take every move that is open, the best first.
            starts[1] = self._search(
                self.table.counts[None], (movable, starts, True, False, False), np.array([-1e-6]), 0.0
            )[1][0][0]
        return movable, starts, self.forward, self.backward, self.from_forward

    def _search(self, counts: Floats, plan: tuple[Any, ...], penalties: Floats, log_alpha: float) -> tuple[Ints, Any]:
        table, size = self.table, len(self.table.variables)
        bulk, keys, known_keys = self._entropies
        n_pairs = size * (size - 1) // 2
        slots = 2 ** (size + 1 if bulk.is_lattice else math.ceil(math.log2(8 * size * size)))
        cache = np.empty(slots, np.int64), np.empty(slots), np.zeros(1, np.int64)
        scratch = (
            np.empty(size + 1, np.int64),
            np.empty(len(table.counts), np.uint32),
            np.empty(min(math.prod(table.shape), limits.TABLE_CELLS)),
            np.empty(size, np.uint8),
            np.empty(size, np.int64),
        )
        trace = (
            np.empty((2, size, size), np.uint8),
            np.full((2, size, size), np.inf),
            np.full((2, n_pairs + 1, 3), -1.0),
        )
        ends = np.zeros((len(counts), 2 * (n_pairs // chordal_kernel.WORD + 1) + 1), np.int64)
        chordal_kernel.search(
            (table.codes, np.array(table.shape), keys),
            counts,
            (known_keys, bulk(counts)),
            cache,
            scratch,
            (penalties, log_alpha, self.inflation, self.mean_inflation),
            plan,
            trace,
            ends,
        )
        return ends, trace

    def _climb(self, counts: Floats) -> tuple[Ints, Any]:
        sizes, kind = (
            np.unique(counts.sum(axis=1), return_inverse=True)
            if self.criterion.rule == "bic"
            else ([0], np.zeros(len(counts), int))
        )
        penalties = np.array([self.penalty(size) for size in sizes])[kind]
        log_alpha = math.log(self.criterion.alpha) if self.criterion.is_test else 0.0
        return self._search(counts, self._plan, penalties, log_alpha)

    def _ends(self, packed: Ints) -> Ends:
        words = packed.astype("<u4").tobytes()[:-4]
        models = [
            _unpack(len(self.table.variables), half) for half in (words[: len(words) // 2], words[len(words) // 2 :])
        ]
        return Ends(models[0], models[1], models[packed[-1]])

    def climb_all(self, counts: Floats) -> tuple[list[Ends], Ints]:
        packed = self._climb(counts)[0]
        example, kind = group_rows(packed.T, len(packed))
        return [self._ends(row) for row in packed[example]], kind

    @cached_property
    def _traced(self) -> tuple[Ints, Any]:
        return self._climb(self.table.counts[None])

    def climb_traced(self) -> Trace:
        packed, (_, _, paths) = self._traced
        steps = []
        for direction, sign, path in zip(("forward", "backward"), (1, -1), paths, strict=True):
            for one, other, change in path[: int(np.argmax(path[:, 0] < 0))].tolist():
                shown = self.criterion.alpha * math.exp(sign * change) if self.criterion.is_test else change
                steps.append(Step(direction, 1 << int(one) | 1 << int(other), shown))
        return Trace(self._ends(packed[0]), steps, self.start_notes)

    def rivals_met(self) -> list[Generators]:
        graphs, changes, paths = self._traced[1]
        scratch = np.empty(len(graphs[0]), np.uint8), np.empty(len(graphs[0]), np.int64)
        rivals = []
        for graph, change, path in zip(graphs, changes, paths, strict=True):
            nearest = np.argsort(change, axis=None, kind="stable")[: np.isfinite(change).sum()]
            moves = [
                *path[path[:, 0] >= 0][-NEAR_MOVES:, :2].astype(int).tolist(),
                *np.transpose(np.divmod(nearest, len(graph))).tolist(),
            ]
            legal = (move for move in moves if chordal_kernel.keeps_chordal(graph, *move, *scratch))
            for _, (one, other) in zip(range(2 * NEAR_MOVES), legal, strict=False):
                moved = np.triu(graph)
                moved[one, other] ^= 1
                rivals.append(_model(len(graph), *np.nonzero(moved)))
        return rivals


def _model(size: int, first: Ints, second: Ints) -> Generators:
    edges = [1 << one | 1 << other for one, other in zip(first.tolist(), second.tolist(), strict=True)]
    return cliques([*(1 << place for place in range(size)), *edges])


@lru_cache(maxsize=4096)
def _unpack(size: int, words: bytes) -> Generators:
    present = list(members(int.from_bytes(words, "little")))
    return _model(size, *(ends[present] for ends in np.triu_indices(size, 1)))
