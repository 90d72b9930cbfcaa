"""A response's errors given the treatment and the baseline alone, on a standard normal scale, and their correlations.

A number's error is its residual. Any other response is taken as a latent normal that is seen only within limits, so
its correlations are polyserial or polychoric (Olsson, Drasgow and Dorans, 1982).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from medgraph.core.arrays import Flags, Floats
from medgraph.families import family_for
from medgraph.families.family import Categorical, Family, Response, Settings
from medgraph.families.negative_binomial import NegativeBinomial
from medgraph.families.piecewise_exponential import PiecewiseExponential, censoring_times
from medgraph.regression.fitting import WeightedDesign, regression_for
from medgraph.regression.selection import PRIOR_PRECISION
from medgraph.study.variables import Variable

SHARES = (np.arange(8)[:, None] + 0.5) / 8  # the points within a row's limits that stand for all of them
LARGEST_CORRELATION = 0.995
STEP = 1e-3  # in the correlation
TINY = 1e-12
GOLDEN_RATIO = (1 + 5**0.5) / 2  # its multiples' fractional parts are spread evenly over any run of rows


class Errors(NamedTuple):
    means: Floats  # of each row's error, given its response
    limits: Floats | None  # 2 x rows: the normal distribution function at each end of the error's range
    coefficients: Floats  # of the design's columns, in the errors' SDs
    spread: float  # for a number, its errors' SD over its own
    seen: Flags  # the rows that have the response; the others' entries are fillers


def errors_of(variable: Variable, response: Response, matrix: Floats, weights: Floats) -> Errors:
    """`matrix` is the design, with the intercept first. Levels are taken in the order of their codes."""
    seen = ~np.isnan(response.values)
    response, weights = response.rows(seen), weights[seen]
    if variable.competing:
        variable, response = replace(variable, levels=variable.levels[:2]), _subdistribution(response)
    if variable.levels and variable.type != "survival":
        variable = replace(variable, type="ordinal")
    family = family_for(variable, response, weights, Settings(link="probit"))
    regression = regression_for(family, WeightedDesign(matrix[:, seen], weights), response, PRIOR_PRECISION)
    fit = regression.fit(np.arange(1 - family.has_intercept, len(matrix)))
    coefficients = np.zeros(len(matrix))
    coefficients[fit.active] = fit.coefficients[:, 0]
    eta, means, limits = coefficients @ matrix[:, seen], np.zeros(len(seen)), None
    if variable.type == "continuous":
        spread = np.exp(fit.aux[0])
        means[seen] = (regression.data.y - eta) / spread
    else:
        limits = np.array([[TINY], [1 - TINY]]).repeat(len(seen), axis=1)
        lower, upper = np.clip(_limits(family, response, eta, fit.aux), TINY, 1 - 2 * TINY)
        limits[:, seen] = lower, np.maximum(upper, lower + TINY)
        densities = np.exp(-0.5 * special.ndtri(limits) ** 2) / np.sqrt(2 * np.pi)
        means = (densities[0] - densities[1]) / (limits[1] - limits[0])
        # A response tells as much of eta as the means of its latent errors do.
        spread = np.sqrt(weights @ means[seen] ** 2 / (weights @ regression.derivatives(fit).curvature[0, 0]))
    return Errors(means, limits, coefficients / spread, float(spread), seen)


def _subdistribution(response: Response) -> Response:
    """Those with a competing event stay free of the event until they would have been censored (Ruan and Gray, 2008).

    So a mediator that acts on a competing hazard alone still has a path to the event's cumulative incidence.
    """
    shares = np.arange(1, len(response.values) + 1) * GOLDEN_RATIO % 1
    time = np.where(response.values > 1, censoring_times(response, shares), response.exposure)
    return Response((response.values == 1).astype(float), time)


def _limits(family: Family, response: Response, eta: Floats, aux: Floats) -> Floats:
    """The chances of a lower response than each row's, and of one no higher. An earlier event counts as higher."""
    values = response.values
    if isinstance(family, Categorical):
        cuts = np.concatenate([[-np.inf], aux, [np.inf]])
        return special.ndtr(cuts[family.places(response) + np.arange(2)[:, None]] - eta)
    if isinstance(family, NegativeBinomial):
        shape, mean = np.exp(aux[0]), family.expected(eta, aux) * response.exposure
        chance = shape / (shape + mean)
        below = np.where(values > 0, special.betainc(shape, np.maximum(values, 1), chance), 0)
        return np.stack([below, special.betainc(shape, values + 1, chance)])
    assert isinstance(family, PiecewiseExponential)
    # An event lies after the last earlier time at which one was recorded, which allows for ties at visits.
    time, recorded = response.exposure, np.union1d(0, response.exposure[values == 1])
    before = recorded[np.maximum(np.searchsorted(recorded, time) - 1, 0)]
    free, free_before = (np.exp(-family.cumulative_hazard(eta[None], aux, at)) for at in (time, before))
    return np.where(values == 1, [free, free_before], [np.zeros(len(time)), free])


def correlation(one: Errors, other: Errors, weights: Floats) -> tuple[float, Floats]:
    """The correlation, and each row's influence on it: its weighted sum is about the estimate's error."""
    has_both = one.seen & other.seen
    shares = weights * has_both / (weights @ has_both)
    if other.limits is None:
        one, other = other, one
    if other.limits is None:
        first, second = (each.means - shares @ each.means for each in (one, other))
        first, second = (each / np.sqrt(shares @ each**2) for each in (first, second))
        rho = float(shares @ (first * second))
        return rho, (first * second - rho * (first**2 + second**2) / 2) * has_both / (weights @ has_both)

    points = (
        one.means[None] if one.limits is None else special.ndtri(one.limits[0] + SHARES * np.diff(one.limits, axis=0))
    )
    lower, upper = special.ndtri(other.limits)

    def log_lik(rho: float) -> Floats:
        within = special.ndtr((np.stack([lower, upper])[:, None] - rho * points) / np.sqrt(1 - rho**2))
        return np.log(np.maximum((within[1] - within[0]).mean(axis=0), 1e-300))

    bounds = -LARGEST_CORRELATION, LARGEST_CORRELATION
    rho = optimize.minimize_scalar(lambda rho: -shares @ log_lik(rho), bounds=bounds, options={"xatol": STEP}).x
    below, at, above = (log_lik(rho + step) * has_both for step in (-STEP, 0, STEP))
    curvature = weights @ (2 * at - below - above) / STEP**2
    return float(rho), (above - below) / (2 * STEP) / max(curvature, 1)
