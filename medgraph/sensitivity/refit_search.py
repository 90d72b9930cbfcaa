"""A first guess at a refit's mode, from the refits already made."""

import numpy as np
from scipy import special

from medgraph.core.arrays import Floats

REACH = 4.0  # the kernel's squared length scale, for each of the bias's parameters
NUGGET = 1e-3  # the share of a mode's variance that is taken as noise


def predicted_modes(known: Floats, modes: Floats, biases: Floats) -> Floats:
    """Gaussian process regression of the modes on their `known` biases. The plain mode is zero."""
    among = _kernel(known, known)
    among += np.diag(NUGGET * among.diagonal() + 1e-12)
    return _kernel(biases, known) @ np.linalg.solve(among, modes)


def _kernel(one: Floats, other: Floats) -> Floats:
    """By the omitted variable formula, a mode moves with U's variance times the products of its links.

    The coefficients of those products may vary smoothly. They are the same at a bias and at its negative.
    """

    def links(biases: Floats) -> Floats:
        prevalence = special.expit(biases[:, :1] + biases[:, 1:2] / 2)
        return biases[:, 1:] * np.sqrt(prevalence * (1 - prevalence))

    squares, products = np.add.outer(np.vecdot(one, one), np.vecdot(other, other)), one @ other.T
    nearness = sum(np.exp((sign * 2 * products - squares) / (REACH * one.shape[1])) for sign in (1, -1))
    return np.square(links(one) @ links(other).T) * nearness
