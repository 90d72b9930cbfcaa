"""Point estimates, equal-tailed intervals and Monte Carlo errors from draws."""

import numpy as np
from scipy import special

from medgraph.core.arrays import Floats
from medgraph.posterior.sampling import CHAINS

FEWEST_TAIL_DRAWS = 20
# In normal scores: twice a fitted end's Monte Carlo error, so that the error falls on the wide side.
TAIL_MARGIN = 0.2
BATCHES = 20


def needs_fitted_tail(n_draws: int, level: float) -> bool:
    return n_draws * (1 - level) / 2 < FEWEST_TAIL_DRAWS


def interval(draws: Floats, level: float) -> tuple[float, float]:
    tail = (1 - level) / 2
    if needs_fitted_tail(len(draws), level):
        ordered = np.sort(draws)
        return -_fitted_quantile(-ordered[::-1], tail), _fitted_quantile(ordered, tail)
    lower, upper = np.interp(np.array([tail, 1 - tail]) * (len(draws) - 1), np.arange(len(draws)), np.sort(draws))
    return float(lower), float(upper)


def _fitted_quantile(ordered: Floats, tail: float) -> float:
    """Extend the upper tail from its last well-sampled point, as a quadratic in the normal score.

    That is the shape of a product of two normals, as an indirect effect roughly is. It never bends inwards.
    """
    size = len(ordered)
    scores = special.ndtri((np.arange(size) + 0.5) / size)
    used = slice(size // 2, size - FEWEST_TAIL_DRAWS // 4)
    bend, slope, _ = np.polyfit(scores[used], ordered[used], 2)
    edge, target = scores[size - FEWEST_TAIL_DRAWS], -special.ndtri(tail)
    beyond = max(target - edge, 0)
    beyond += min(beyond, TAIL_MARGIN)
    return float(
        ordered[size - FEWEST_TAIL_DRAWS] + max(slope + 2 * bend * edge, 0) * beyond + max(bend, 0) * beyond**2
    )


def median(draws: Floats, axis: int = 0) -> Floats:
    """NumPy sorts with vector instructions, several times faster than its own median selects."""
    size = draws.shape[axis]
    return np.sort(draws, axis).take([(size - 1) // 2, size // 2], axis).mean(axis)


def monte_carlo_error(draws: Floats, robust: bool) -> float:
    """Of the mean or the median, from batches that each take one stretch of every chain, and so one imputation."""
    size = len(draws) // CHAINS // BATCHES
    batches = draws.reshape(CHAINS, -1)[:, : size * BATCHES].reshape(CHAINS, BATCHES, size).swapaxes(0, 1)
    middles = (median if robust else np.mean)(batches.reshape(BATCHES, -1), -1)
    return float(middles.std(ddof=1) / np.sqrt(BATCHES))
