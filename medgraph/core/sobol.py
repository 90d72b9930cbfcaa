"""Scrambled Sobol points: those of `scipy.stats.qmc.Sobol(rng=0)`, which takes far longer to import than to run."""

import numpy as np

from medgraph.core.arrays import Ints

BITS = 30
# For each dimension after the first, a primitive polynomial and the first direction numbers (Joe and Kuo 2008).
STARTS = {
    3: (1,), 7: (1, 3), 11: (1, 3, 1), 13: (1, 1, 1), 19: (1, 1, 3, 3), 25: (1, 3, 5, 13), 37: (1, 1, 5, 5, 17),
    41: (1, 1, 5, 5, 5), 47: (1, 1, 7, 11, 19), 55: (1, 1, 5, 1, 1), 59: (1, 1, 1, 3, 11), 61: (1, 3, 5, 5, 31),
    67: (1, 3, 3, 9, 7, 49), 91: (1, 1, 1, 15, 21, 21), 97: (1, 3, 1, 13, 27, 49), 103: (1, 1, 1, 15, 7, 5),
    109: (1, 3, 1, 15, 13, 25), 115: (1, 1, 5, 5, 19, 61),
}  # fmt: skip


def sobol_points(n_dimensions: int, doublings: int) -> Ints:
    """2 ** doublings points x dimensions, as whole numbers of BITS bits."""
    if n_dimensions > len(STARTS) + 1:
        from scipy.stats import qmc

        return (qmc.Sobol(n_dimensions, bits=BITS, rng=0).random_base2(doublings) * 2**BITS).astype(np.int64)
    rng, places = np.random.default_rng(0).spawn(1)[0], np.arange(BITS)
    points = (rng.integers(2, size=(n_dimensions, BITS), dtype=np.uint32) @ 2**places)[None]
    # Matousek's scrambling: a random lower triangular matrix mixes each number's bits, the highest first.
    mixing = np.tril(rng.integers(2, size=(n_dimensions, BITS, BITS), dtype=np.uint32), -1) + np.eye(BITS, dtype=int)
    numbers = np.array([[1] * BITS, *map(_direction_numbers, list(STARTS)[: n_dimensions - 1])]) << places[::-1]
    for direction in numbers.T[:doublings]:
        bits = direction[:, None, None] >> places[::-1, None] & 1
        points = np.vstack([points, points[::-1] ^ (mixing @ bits % 2)[..., 0] @ 2 ** places[::-1]])  # Gray's order
    return points


def _direction_numbers(polynomial: int) -> list[int]:
    numbers, degree = list(STARTS[polynomial]), len(STARTS[polynomial])
    while len(numbers) < BITS:
        following = numbers[-degree]
        for back in range(1, degree + 1):
            if polynomial >> (degree - back) & 1:
                following ^= numbers[-back] << back
        numbers.append(following)
    return numbers
