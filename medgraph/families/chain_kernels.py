"""The two costly steps of simulating a chain of variables. Arrays are draws x rows."""

import math

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.core.compiling import VECTOR_MATH, compiled


@compiled(fastmath=VECTOR_MATH)
def logistic_sums(cuts: Floats, eta: Floats, weights: Floats) -> Floats:
    """Cuts x draws: the logistic function at each cut point less eta, summed with one or each draw's weights."""
    sums, odds = np.zeros(cuts.shape), np.zeros(eta.shape[1])
    for draw in range(len(eta)):
        middle, own = cuts[len(cuts) // 2, draw], weights[draw % len(weights)]
        for row in range(len(odds)):
            # exp as a Taylor series to the power 512, good to 1e-10. Unlike the library's, it vectorises.
            x = min(max(eta[draw, row] - middle, -60.0), 60.0) * (1 / 512)
            tail = 1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040)))
            odds[row] = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * tail)))
        for row in range(len(odds)):
            x = odds[row]
            for _ in range(9):
                x *= x
            odds[row] = x
        for cut in range(len(cuts)):
            at_cut, total = math.exp(min(cuts[cut, draw] - middle, 300.0)), 0.0
            for row in range(len(odds)):
                total += own[row] / (at_cut + odds[row])
            sums[cut, draw] = at_cut * total
    return sums


@compiled()
def count_quantiles(counts: Floats, ways: Floats, log_odds: Floats, shape: Floats, share: Floats) -> Floats:
    """The first count at which a negative binomial's mass reaches the row's share. `ways` is counts x draws."""
    found = np.zeros(log_odds.shape)
    for draw in range(len(found)):
        for row in range(len(share)):
            log_total = math.log1p(math.exp(min(log_odds[draw, row], 300.0)))
            slope, constant, reached = log_odds[draw, row] - log_total, -shape[draw] * log_total, 0.0
            for place in range(len(counts)):
                reached += math.exp(ways[place, draw] + counts[place] * slope + constant)
                found[draw, row] = counts[place]
                if reached >= share[row]:
                    break
    return found
