"""Negative binomial regression with a log link. Aux is the log of the shape, which is infinite for a Poisson count."""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from medgraph.core.arrays import Floats, moments
from medgraph.families.family import Derivatives, Family, Measure, Observed, Response, Settings
from medgraph.families.scalars import polygammas
from medgraph.study.variables import Variable

LARGEST_LOG_SHAPE = 10.0  # past this a fast fit is Poisson to rounding


@lru_cache(maxsize=64)
def _summation_rule(top: int, resolution: int) -> tuple[Floats, Floats]:
    """Whole numbers from 0 to top, and weights that turn a sum over them into the sum over all.

    Small counts are all there. Further out a count's distribution is smooth, and a spline fills the steps.
    """
    from scipy.interpolate import CubicSpline

    nodes = [0]
    while nodes[-1] < top:
        nodes.append(nodes[-1] + max(1, int(nodes[-1] / (1 + resolution))))
    points = np.array(nodes, float)
    spline = CubicSpline(points, np.eye(len(points)))
    ends = points[[0, -1]]
    # The Euler-Maclaurin formula. Its next term vanishes because the knots are whole numbers.
    weights = spline.integrate(*ends) + spline(ends).sum(axis=0) / 2 + np.diff(spline(ends, 1), axis=0)[0] / 12
    return points, np.maximum(weights, 1e-12)


class NegativeBinomial(Family):
    name = "negative_binomial"
    variance = "at least"
    aux_names = ("shape",)

    def __init__(self, variable: Variable, response: Response, weights: Floats, settings: Settings) -> None:
        super().__init__(variable, response, weights, settings)
        self.origin = float(np.log(max(weights @ response.values, 0.5) / (weights @ response.exposure)))
        # Summed without end, a count that enters a log-linear outcome can give an infinite mean.
        self.top = 3 * int(response.values.max()) + 10
        # Likewise, an exponential mean would run away in a counterfactual row far from the data.
        self.log_top_rate = float(np.log(np.max((10 * response.values + 10) / response.exposure)))

    @property
    def measures(self) -> list[Measure]:
        return [Measure(None, ("difference", "rate_ratio"))]

    def offset(self, exposure: Floats) -> Floats:
        return np.log(exposure)

    def observed(self, response: Response) -> Observed:
        """`constants` are the distinct counts, so that each gamma function is taken once."""
        distinct, level = np.unique(response.values, return_inverse=True)
        return Observed(response.values, level, self.origin + np.log(response.exposure), distinct)

    @staticmethod
    def row_derivatives(data: Observed, eta: Floats, aux: Floats, weights: Floats, out: Derivatives) -> None:
        shape, gammas = math.exp(aux[0]), np.zeros((len(data.constants), 3))
        at_zero = polygammas(shape)
        for level, count in enumerate(data.constants):
            digamma, trigamma = polygammas(count + shape)
            gammas[level, 0] = math.lgamma(count + shape) - math.lgamma(shape)
            gammas[level, 1], gammas[level, 2] = digamma - at_zero[0], trigamma - at_zero[1]
        pull = bend = 0.0
        for row in range(len(weights)):
            y, level = data.y[row], data.level[row]
            log_odds = min(eta[0, row] + data.exposure[row] - aux[0], 300.0)
            odds = math.exp(log_odds)
            share, log_total = odds / (1 + odds), math.log1p(odds)
            score, curvature = y - (y + shape) * share, (y + shape) * share * (1 - share)
            gap = gammas[level, 1] - log_total
            out.log_lik[row] = gammas[level, 0] + y * log_odds - (y + shape) * log_total
            out.score[0, row], out.curvature[0, 0, row], out.aux_score[0, row] = score, curvature, shape * gap - score
            pull += weights[row] * out.aux_score[0, row]
            bend -= weights[row] * (shape * (gap + 2 * share) + shape * shape * gammas[level, 2] - curvature)
        if aux[0] > LARGEST_LOG_SHAPE and pull > 0:
            out.aux_score.fill(0.0)
            pull = 0.0
        # The mean and the shape are orthogonal in expectation. The floor keeps a step in the shape below two.
        out.aux_curvature[0, 0] = max(abs(bend), abs(pull) / 2)

    def tidy_aux(self, aux: Floats) -> Floats:
        return np.clip(aux, -LARGEST_LOG_SHAPE, LARGEST_LOG_SHAPE)

    def expected(self, eta: Floats, aux: Floats) -> Floats:
        return np.exp(np.minimum(eta + self.origin, self.log_top_rate))

    def nodes(self, eta: Floats, aux: Floats, resolution: int) -> tuple[Floats, Floats]:
        shape, log_odds = np.exp(aux[0]), eta[0] + self.origin - aux[0]
        counts, widths = (part.reshape((-1,) + (1,) * shape.ndim) for part in _summation_rule(self.top, resolution))
        ways = special.gammaln(counts + shape) - special.gammaln(shape) - special.gammaln(counts + 1) + np.log(widths)
        log_total = np.log1p(np.exp(np.minimum(log_odds, 300)))
        mass = np.exp(np.maximum(ways + counts * (log_odds - log_total) - shape * log_total, -600))
        return counts, mass / mass.sum(axis=0)

    def drawn(self, eta: Floats, aux: Floats, error: Floats) -> Floats:
        from medgraph.families.count_quantiles import count_quantiles  # one mediator does without numba

        odds = np.exp(np.minimum(eta[0] + (self.origin - aux[0]), 300))
        arrays = np.broadcast_arrays(odds, np.exp(-np.exp(aux[0]) * np.log1p(odds)), error)
        lines = (np.array(each.reshape(-1, each.shape[-1])) for each in arrays)
        return count_quantiles(*_summation_rule(self.top, 20), np.exp(aux.ravel()), *lines).reshape(arrays[0].shape)

    def simulate(self, eta: Floats, aux: Floats, like: Response, rng: np.random.Generator) -> Response:
        shape = np.exp(aux[0])
        mean = rng.gamma(shape, self.expected(eta, aux)[0] * like.exposure / shape)
        return Response(
            np.minimum(rng.poisson(np.minimum(mean, 10.0 * self.top)), self.top).astype(float), like.exposure
        )

    def check_statistics(self, response: Response, weights: Floats) -> dict[str, float]:
        mean, spread = moments(response.values, weights)
        return {"mean": mean, "SD": spread, "share at 0": float(weights @ (response.values == 0) / weights.sum())}
