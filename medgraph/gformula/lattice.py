"""Quasi-random points: rank-1 lattices, built component by component (Sloan and Reztsov, 2002)."""

from functools import lru_cache

import numpy as np

from medgraph.core.arrays import Floats

CANDIDATES = 96  # steps tried for each dimension
IMPORTANCE = 0.1  # of one more dimension in a projection, so that pairs count for more than triples


@lru_cache(maxsize=16)
def _lattice(n_dimensions: int, size: int) -> Floats:
    """Dimensions x points. Each dimension is spread evenly against the points' own order, too."""
    index = np.arange(size)
    factor = 1 + IMPORTANCE * 2 * np.pi**2 * ((index / size) ** 2 - index / size + 1 / 6)
    steps = index[np.gcd(index, size) == 1]
    rng, product, chosen = np.random.default_rng(0), factor, []
    for _ in range(n_dimensions):
        places = rng.permutation(steps)[:CANDIDATES, None] * index % size
        chosen.append(places[np.argmin(factor[places] @ product)])
        product = product * factor[chosen[-1]]
    return np.reshape(chosen, (n_dimensions, size)) / size


def spread_points(n_dimensions: int, size: int, rng: np.random.Generator) -> Floats:
    """Dimensions x points, inside the unit cube. A random shift makes each point uniform, so a mean is unbiased."""
    shifted = _lattice(n_dimensions, size) + rng.random((n_dimensions, 1))
    return np.clip(shifted - (shifted >= 1), 1e-12, 1 - 1e-12)
