"""Quasi-random points, which average a smooth function far more closely than random ones."""

from functools import lru_cache

import numpy as np

from medgraph.core.arrays import Floats, Ints

BITS = 30


@lru_cache(maxsize=32)
def _sobol(n_dimensions: int, size: int) -> Ints:
    """Sorted by one more dimension, so that each is also spread evenly against the points' own order."""
    from scipy.stats import qmc  # slow to import, and one mediator often does without

    points = qmc.Sobol(n_dimensions + 1, bits=BITS, rng=0).random_base2((size - 1).bit_length())[:size]
    return np.ascontiguousarray(points[np.argsort(points[:, 0]), 1:].T * 2**BITS, np.int64)


def spread_points(n_dimensions: int, size: int, rng: np.random.Generator) -> Floats:
    """Dimensions x points in the unit cube, best if `size` is a power of two.

    A random digital shift makes each point uniform, so that a mean over them is unbiased.
    """
    return spread_sets(n_dimensions, 1, size, rng)[:, 0]


def spread_sets(n_dimensions: int, n_sets: int, size: int, rng: np.random.Generator) -> Floats:
    """Dimensions x sets x points: several independent sets of `spread_points`."""
    if n_dimensions == 0:
        return np.empty((0, n_sets, size))
    shifts = rng.integers(2**BITS, size=(n_dimensions, n_sets, 1))
    return ((_sobol(n_dimensions, size)[:, None] ^ shifts) + 0.5) / 2**BITS
