"""Logistic or probit regression."""

import math

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.families.family import (
    RISK_SCALES,
    Derivatives,
    Family,
    Measure,
    Observed,
    Response,
    Settings,
    along_first_axis,
)
from medgraph.families.links import LINKS
from medgraph.families.scalars import TINY, latent
from medgraph.study.variables import Variable


class Bernoulli(Family):
    name = "bernoulli"

    def __init__(self, variable: Variable, response: Response, weights: Floats, settings: Settings) -> None:
        super().__init__(variable, response, weights, settings)
        self.link = LINKS[settings.link]

    @property
    def measures(self) -> list[Measure]:
        event = self.variable.levels[-1]
        return [Measure(event, RISK_SCALES)]

    def observed(self, response: Response) -> Observed:
        sign = 2 * response.values - 1
        return Observed(sign, np.zeros(len(sign), np.intp), response.exposure, np.array([self.link.stan_flag], float))

    @staticmethod
    def row_derivatives(data: Observed, eta: Floats, aux: Floats, weights: Floats, out: Derivatives) -> None:
        for row in range(len(weights)):
            probability, density, slope = latent(data.constants[0], data.y[row] * eta[0, row])
            probability = max(probability, TINY)
            ratio = density / probability
            out.log_lik[row] = math.log(probability)
            out.score[0, row] = data.y[row] * ratio
            out.curvature[0, 0, row] = ratio * ratio - slope / probability

    def expected(self, eta: Floats, aux: Floats) -> Floats:
        return self.link.cumulative(np.zeros(1), -eta)

    def expected_sum(self, eta: Floats, aux: Floats, weights: Floats) -> Floats:
        return self.link.cumulative_sums(np.zeros((1, eta.shape[1])), -eta[0], weights)

    def nodes(self, eta: Floats, aux: Floats, resolution: int) -> tuple[Floats, Floats]:
        risk = self.link.cdf(eta)
        return along_first_axis(np.array([0.0, 1.0]), eta), np.concatenate([1 - risk, risk])

    def error(self, share: Floats) -> Floats:
        return -self.link.quantile(share)

    def drawn(self, eta: Floats, aux: Floats, error: Floats) -> Floats:
        return (eta[0] > error).astype(float)

    def check_statistics(self, response: Response, weights: Floats) -> dict[str, float]:
        return {f"share at {self.variable.levels[-1]}": float(weights @ response.values / weights.sum())}
