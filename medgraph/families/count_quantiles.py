"""Quantiles of the negative binomial, the costly step of simulating a count."""

import math

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.core.compiling import VECTOR_MATH, compiled

LEAST_START = 1e-200  # of the mass at zero; from less, the later masses cannot be had by multiplying


@compiled(fastmath=VECTOR_MATH)
def count_quantiles(
    counts: Floats, widths: Floats, shapes: Floats, odds: Floats, at_zero: Floats, share: Floats
) -> Floats:
    """The first count at which the mass reaches the share. Each count stands for a width of them.

    The last three are lines x rows, and the lines take the shapes in turn. A line's rows go up the counts together,
    which lets the processor take several at once.
    """
    found, n_rows = np.zeros(share.shape), share.shape[1]
    mass, left, chance = np.zeros(n_rows), np.zeros(n_rows), np.zeros(n_rows)
    for line in range(len(found)):
        shape, own, can_multiply = shapes[line % len(shapes)], found[line], True
        for row in range(n_rows):
            mass[row], chance[row] = at_zero[line, row], odds[line, row] / (1 + odds[line, row])
            left[row] = share[line, row] - widths[0] * mass[row]
            can_multiply &= mass[row] > LEAST_START
        for place in range(1, len(counts)):
            count, width, n_open = counts[place], widths[place], 0
            can_multiply &= count == counts[place - 1] + 1
            if can_multiply:
                growth = (count - 1 + shape) / count
                for row in range(n_rows):
                    mass[row] *= growth * chance[row]
            else:
                ways = math.lgamma(count + shape) - math.lgamma(shape) - math.lgamma(count + 1)
                for row in range(n_rows):
                    if left[row] > 0:
                        mass[row] = math.exp(ways + count * math.log(chance[row]) - shape * math.log1p(odds[line, row]))
            for row in range(n_rows):
                is_open = left[row] > 0
                own[row] = count if is_open else own[row]
                left[row] -= width * mass[row]
                n_open += is_open
            if not n_open:
                break
    return found
