"""Quantiles of the negative binomial, the costly step of simulating a count. Arrays are draws x rows."""

import math

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.core.compiling import compiled


@compiled()
def count_quantiles(counts: Floats, ways: Floats, slope: Floats, constant: Floats, share: Floats) -> Floats:
    """The first count at which the mass reaches the share. A count's log mass is ways + count * slope + constant.

    `ways` is counts x draws, and the other arrays may hold the draws several times over.
    """
    found, growth = np.zeros(share.shape), np.zeros(len(counts))
    for line in range(len(found)):
        draw = line % ways.shape[1]
        for place in range(1, len(counts)):
            growth[place] = math.exp(ways[place, draw] - ways[place - 1, draw])
        for row in range(share.shape[1]):
            ratio, mass, reached = math.exp(slope[line, row]), 0.0, 0.0
            for place in range(len(counts)):
                if mass > 1e-200 and counts[place] == counts[place - 1] + 1:  # which spares an exponential
                    mass *= growth[place] * ratio
                else:
                    mass = math.exp(ways[place, draw] + counts[place] * slope[line, row] + constant[line, row])
                reached += mass
                found[line, row] = counts[place]
                if reached >= share[line, row]:
                    break
    return found
