"""The logit and probit links, as distributions of a latent variable."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from medgraph.core.arrays import Floats


class Link(NamedTuple):
    word: str
    stan_flag: int
    cdf: Callable[[Floats], Floats]
    quantile: Callable[[Floats], Floats]
    cumulative: Callable[[Floats, Floats], Floats]  # the cdf at each cut point less eta

    def cumulative_sums(self, cuts: Floats, eta: Floats, weights: Floats) -> Floats:
        """Cuts x draws, from eta and weights that are draws x rows."""
        from medgraph.families.link_sums import logistic_sums, normal_sums, tail_polynomial  # numba is slow to load

        if self.cumulative is not _logistic_cumulative:
            return normal_sums(np.array(cuts, order="C"), np.array(eta), np.atleast_2d(weights), tail_polynomial())
        with np.errstate(over="ignore"):
            return logistic_sums(np.exp(np.clip(cuts, -300, 300), order="C"), np.exp(eta), np.atleast_2d(weights))


def logit(shares: Floats) -> Floats:
    """Several times as quick as SciPy's, as NumPy's logarithm uses vector instructions."""
    with np.errstate(divide="ignore"):
        return np.log(shares / (1 - shares))


def _logistic_cumulative(cuts: Floats, eta: Floats) -> Floats:
    """One exponential serves every cut point."""
    odds = np.exp(np.clip(cuts, -300, 300))
    with np.errstate(over="ignore"):
        total = np.exp(eta) + odds
    return np.divide(odds, total, out=total)


def _normal_cumulative(cuts: Floats, eta: Floats) -> Floats:
    return special.ndtr(cuts - eta)


LINKS = {
    "logit": Link("logistic", 0, special.expit, logit, _logistic_cumulative),
    "probit": Link("probit", 1, special.ndtr, special.ndtri, _normal_cumulative),
}
