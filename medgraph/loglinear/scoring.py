"""The maximised likelihood and nominal size of any hierarchical model, piece by piece."""

import math

import numpy as np
from scipy.special import xlogy

from medgraph.arrays import Flags, Floats
from medgraph.graphs.masks import Generators, members, subsets, union
from medgraph.graphs.primes import prime_pieces
from medgraph.loglinear.margins import Margins, cells_in_margin


def proportional_fit(
    observed: Floats, piece: Generators, support: Flags | None, tolerance: float, most_cycles: int
) -> Floats:
    """Iterative proportional fitting of one piece, on the cells that can be occupied."""
    from medgraph.loglinear import kernels

    places = members(union(piece))
    cell_of = np.array([cells_in_margin(observed.shape, tuple(map(places.index, members(term)))) for term in piece])
    fitted = np.ones(observed.size) if support is None else support.astype(float).ravel()
    kernels.proportional_fit(fitted, observed.ravel(), cell_of, int(cell_of[:, -1].max()) + 1, tolerance, most_cycles)
    return fitted.reshape(observed.shape)


def terms_of(generators: Generators) -> list[int]:
    """Every term, the intercept first."""
    return sorted(
        {term for generator in generators for term in subsets(generator)},
        key=lambda term: (term.bit_count(), members(term)),
    )


class Scorer:
    """Remembers each piece, since a search meets the same ones again and again."""

    def __init__(self, margins: Margins) -> None:
        self.margins = margins
        self.n = float(margins.counts.sum())
        self._pieces: dict[Generators, tuple[float, int]] = {}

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
        return sum(math.prod(size - 1 for size in self.margins.shape_of(term)) for term in terms_of(piece))

    def _log_lik(self, piece: Generators) -> float:
        if len(piece) == 1:
            return self.margins.entropy(piece[0])
        observed = self.margins.of(union(piece))
        # On the boundary the fit creeps, and stops within about 0.01 of its limit.
        return float(xlogy(observed, proportional_fit(observed, piece, None, 1e-9, 500)).sum())
