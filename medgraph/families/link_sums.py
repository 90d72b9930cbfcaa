"""Cumulative probabilities summed over rows, without holding one for every row and cut point."""

from functools import cache

import numpy as np
from scipy import special

from medgraph.core.arrays import Floats
from medgraph.core.compiling import VECTOR_MATH, compiled

FARTHEST = 9.0  # SDs; a normal tail beyond it is taken to be this one, of 1e-19
DEGREE = 22


@compiled(fastmath=VECTOR_MATH)
def logistic_sums(at_cuts: Floats, odds: Floats, weights: Floats) -> Floats:
    """Cuts x draws, from the exponentials of the cut points and of eta. `weights` has one row, or one for each draw."""
    sums = np.zeros(at_cuts.shape)
    for draw in range(len(odds)):
        own = weights[draw % len(weights)]
        for cut in range(len(at_cuts)):
            at_cut, total = at_cuts[cut, draw], 0.0
            for row in range(odds.shape[1]):
                total += own[row] / (at_cut + odds[draw, row])
            sums[cut, draw] = at_cut * total
    return sums


@cache
def tail_polynomial() -> Floats:
    """A normal tail is a polynomial to the power -64, to eleven digits. Unlike erfc, that takes vector instructions.

    Its variable runs from -1 at zero to 1 at the farthest point, and its highest coefficient comes first.
    """
    series = np.polynomial.chebyshev.chebinterpolate(
        lambda x: special.ndtr(-FARTHEST * (x + 1) / 2) ** (-1 / 64), DEGREE
    )
    return np.polynomial.chebyshev.cheb2poly(series)[::-1].copy()


@compiled(fastmath=VECTOR_MATH)
def normal_sums(cuts: Floats, eta: Floats, weights: Floats, polynomial: Floats) -> Floats:
    """Cuts x draws, with weights as in `logistic_sums`."""
    sums = np.zeros(cuts.shape)
    for draw in range(len(eta)):
        own = weights[draw % len(weights)]
        for cut in range(len(cuts)):
            at_cut, total = cuts[cut, draw], 0.0
            for row in range(eta.shape[1]):
                gap = at_cut - eta[draw, row]
                x, root = min(abs(gap), FARTHEST) * (2 / FARTHEST) - 1, 0.0
                for place in range(DEGREE + 1):
                    root = root * x + polynomial[place]
                for _ in range(6):
                    root *= root
                total += own[row] * (1 / root if gap < 0 else 1 - 1 / root)
            sums[cut, draw] = total
    return sums
