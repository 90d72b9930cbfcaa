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
        if self.cumulative is not _logistic_cumulative:
            return np.vecdot(self.cumulative(cuts[..., None], eta), weights)
        from medgraph.families.logistic_sums import logistic_sums  # one mediator does without numba

        with np.errstate(over="ignore"):
            return logistic_sums(np.exp(np.clip(cuts, -300, 300), order="C"), np.exp(eta), np.atleast_2d(weights))


def _logistic_cumulative(cuts: Floats, eta: Floats) -> Floats:
    """One exponential serves every cut point."""
    odds = np.exp(np.clip(cuts, -300, 300))
    with np.errstate(over="ignore"):
        total = np.exp(eta) + odds
    return np.divide(odds, total, out=total)


LINKS = {
    "logit": Link("logistic", 0, special.expit, special.logit, _logistic_cumulative),
    "probit": Link("probit", 1, special.ndtr, special.ndtri, lambda cuts, eta: special.ndtr(cuts - eta)),
}
