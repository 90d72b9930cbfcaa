"""The maximised likelihood and nominal size of any hierarchical model, piece by piece."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import xlogy

from medgraph.core.arrays import Flags, Floats, Ints
from medgraph.graphs.masks import Generators, members, subsets, union
from medgraph.graphs.primes import prime_pieces
from medgraph.loglinear.margins import Margins, cells_in_margin


def proportional_fit(
    observed: Floats, piece: Generators, support: Flags | None, tolerance: float, most_cycles: int
) -> Floats:
    """Iterative proportional fitting of one piece, on the cells that can be occupied."""
    from medgraph.loglinear import kernels

    places = members(union(piece))
    cell_of = np.array([_scattered_in(observed.shape, tuple(map(places.index, members(term)))) for term in piece])
    order, fitted = _scattered(observed.size), np.empty(observed.shape)
    cells = np.ones(observed.size) if support is None else support.take(order).astype(float)
    kernels.proportional_fit(cells, observed.take(order), cell_of, int(cell_of.max()) + 1, tolerance, most_cycles)
    fitted.put(order, cells)
    return fitted


@lru_cache(maxsize=32)
def _scattered(size: int) -> Ints:
    """An order of the cells in which neighbours seldom add to the same sum, which would make each wait for the last."""
    return np.random.default_rng(0).permutation(size)


@lru_cache(maxsize=256)
def _scattered_in(shape: tuple[int, ...], axes: tuple[int, ...]) -> Ints:
    return cells_in_margin(shape, axes)[_scattered(math.prod(shape))]


def terms_of(generators: Generators) -> set[int]:
    """Every term, the intercept too."""
    return {term for generator in generators for term in subsets(generator)}


class Scorer:
    """Remembers each piece, since a search meets the same ones again and again."""

    def __init__(self, margins: Margins) -> None:
        self.margins = margins
        self.n = float(margins.counts.sum())
        self._pieces: dict[Generators, tuple[float, int]] = {}
        self._sizes: dict[int, int] = {}

    def __call__(self, generators: Generators) -> tuple[float, int]:
        """The sum of n log(fitted count), and the number of parameters with the intercept."""
        pieces, separators = prime_pieces(generators)
        log_lik, size = 0.0, 0
        for sign, parts in ((1, pieces), (-1, [(separator,) for separator in separators])):
            for piece in parts:
                if piece not in self._pieces:
                    self._pieces[piece] = self._log_lik(piece), self.size(piece)
                log_lik, size = log_lik + sign * self._pieces[piece][0], size + sign * self._pieces[piece][1]
        return log_lik, size

    def size(self, piece: Generators) -> int:
        if len(piece) == 1:
            return self.margins.cells(piece[0])
        terms = terms_of(piece)
        for term in terms - self._sizes.keys():
            self._sizes[term] = math.prod(size - 1 for size in self.margins.shape_of(term))
        return sum(map(self._sizes.__getitem__, terms))

    def _log_lik(self, piece: Generators) -> float:
        if len(piece) == 1:
            return self.margins.entropy(piece[0])
        observed = self.margins.of(union(piece))
        # On the boundary the fit creeps, and stops within about 0.01 of its limit.
        return float(xlogy(observed, proportional_fit(observed, piece, None, 1e-9, 500)).sum())
