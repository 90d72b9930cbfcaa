"""Random streams. Work is seeded before it meets a core, so `n_jobs` never changes a result."""

import zlib

import numpy as np


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    """A stream of its own for each purpose."""
    return np.random.default_rng([seed, *(zlib.crc32(p.encode()) if isinstance(p, str) else p for p in purpose)])
