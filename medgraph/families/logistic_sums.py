"""Cumulative logistic probabilities summed over rows, without holding one for every row and cut point."""

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.core.compiling import VECTOR_MATH, compiled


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
