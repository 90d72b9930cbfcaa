"""Quantiles of the negative binomial, the costly step of simulating a count. Arrays are draws x rows."""

import math

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.core.compiling import compiled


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
