"""The logit and probit links, as distributions of a latent variable."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from medgraph.arrays import Floats


class Link(NamedTuple):
    word: str
    stan_flag: int
    cdf: Callable[[Floats], Floats]
    quantile: Callable[[Floats], Floats]
    cumulative: Callable[[Floats, Floats], Floats]  # the cdf at each cut point less eta
    density: Callable[[Floats, Floats], tuple[Floats, Floats]]  # and its slope, from x and the cdf at x


def _logistic_cumulative(cuts: Floats, eta: Floats) -> Floats:
    """One exponential serves every cut point."""
    odds = np.exp(np.clip(cuts, -300, 300))
    with np.errstate(over="ignore"):
        total = np.exp(eta) + odds
    return np.divide(odds, total, out=total)


def _logistic_density(x: Floats, cdf: Floats) -> tuple[Floats, Floats]:
    density = cdf * (1 - cdf)
    return density, density * (1 - 2 * cdf)


def _normal_density(x: Floats, cdf: Floats) -> tuple[Floats, Floats]:
    density = np.exp(-0.5 * x * x) / np.sqrt(2 * np.pi)
    return density, -x * density


LINKS = {
    "logit": Link("logistic", 0, special.expit, special.logit, _logistic_cumulative, _logistic_density),
    "probit": Link(
        "probit", 1, special.ndtr, special.ndtri, lambda cuts, eta: special.ndtr(cuts - eta), _normal_density
    ),
}
TINY = 1e-150  # a probability whose square is still a number
