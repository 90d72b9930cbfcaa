"""A summary leads with the outcome's level that the treatment moves most, so its intervals allow for that choice."""

import numpy as np

from medgraph.core.arrays import Floats

USUAL_ERROR = 0.05


def choice_factor(totals: Floats) -> float:
    """How many times too often the chosen level's plain interval would miss. `totals` is levels x draws.

    Centred, each draw is what a study with no effect might show. The choice is repeated in each, and the chosen level's
    tail probability noted. The factor is near one where the levels move together, and at most their number.
    """
    n_levels, n_draws = totals.shape
    if n_levels <= 2:
        return 1.0
    chosen = np.abs(totals - totals.mean(axis=1, keepdims=True)).argmax(axis=0)
    below = (totals.argsort().argsort()[chosen, np.arange(n_draws)] + 0.5) / n_draws
    tails = 2 * np.minimum(below, 1 - below)
    return float(np.clip(USUAL_ERROR / np.quantile(tails, USUAL_ERROR), 1, n_levels))


def widened(level: float, factor: float) -> float:
    """Bonferroni's rule, with the factor as the number of comparisons."""
    return level if factor == 1 else 1 - (1 - level) / factor
