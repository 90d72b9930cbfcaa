"""Cumulative logit or probit regression: P(Y <= k) = F(cut k - eta). Aux are the cut points."""

from itertools import pairwise

import numpy as np

from medgraph.arrays import Floats
from medgraph.families.base import Categorical, Derivatives, Observed, Response, Settings
from medgraph.families.links import LINKS, TINY
from medgraph.study.variables import Variable

FAR = 500.0  # stands for the infinite cut points at the two ends


class Ordinal(Categorical):
    name = "ordinal"
    has_intercept = False

    def __init__(self, variable: Variable, response: Response, weights: Floats, settings: Settings) -> None:
        super().__init__(variable, response, weights, settings)
        self.link = LINKS[settings.link]
        self.aux_names = tuple(f"cut {low}|{high}" for low, high in pairwise(self.levels))

    @property
    def model_words(self) -> str:
        return f"ordinal {self.link.word} regression"

    def observed(self, response: Response) -> Observed:
        return Observed(
            response.values, self.places(response), response.exposure, np.array([self.link.stan_flag], float)
        )

    def start(self, data: Observed, weights: Floats) -> Floats:
        return self.link.quantile(np.cumsum(np.bincount(data.level, weights))[:-1] / weights.sum())

    def constrain(self, free: Floats) -> Floats:
        return np.cumsum(np.concatenate([free[:1], np.exp(free[1:])]), axis=0)

    def unconstrain(self, aux: Floats) -> Floats:
        return np.append(aux[:1], np.log(np.diff(aux)))

    def tidy_aux(self, aux: Floats) -> Floats:
        return np.sort(aux, axis=0)

    def reported_aux(self, aux: Floats, shift: Floats) -> Floats:
        return aux - shift

    def derivatives(self, data: Observed, eta: Floats, aux: Floats, weights: Floats) -> Derivatives:
        cuts = np.concatenate([[-FAR], aux, [FAR]])
        ends = np.stack([cuts[1:][data.level], cuts[data.level]]) - eta
        cdf = self.link.cdf(ends)
        probability = np.maximum(cdf[0] - cdf[1], TINY)
        density, slope = self.link.density(ends, cdf)
        (upper, lower), (upper_slope, lower_slope) = density / probability, slope / probability
        upper_bend, lower_bend, both = upper * upper - upper_slope, lower * lower + lower_slope, -upper * lower
        places = np.arange(len(aux))[:, None]
        is_upper, is_lower = (data.level == places).astype(float), (data.level == places + 1).astype(float)
        beside = is_upper[1:] @ (weights * both)
        diagonal = is_upper @ (weights * upper_bend) + is_lower @ (weights * lower_bend)
        return Derivatives(
            np.log(probability),
            (lower - upper)[None],
            (upper_bend + lower_bend + 2 * both)[None, None],
            is_upper * upper - is_lower * lower,
            (is_upper * (-upper_bend - both) - is_lower * (lower_bend + both))[:, None],
            np.diag(diagonal) + np.diag(beside, 1) + np.diag(beside, -1),
        )

    def expected(self, eta: Floats, aux: Floats) -> Floats:
        return _shares(self.link.cumulative(aux, eta), 1.0)

    def expected_sum(self, eta: Floats, aux: Floats, weights: Floats) -> Floats:
        return _shares(np.vecdot(self.link.cumulative(aux, eta), weights), weights.sum(axis=-1))

    def quantile(self, eta: Floats, aux: Floats, share: Floats) -> Floats:
        return self.codes.take((aux < eta[0] + self.link.quantile(share)).sum(axis=0, dtype=np.uint8))


def _shares(below: Floats, whole: Floats | float) -> Floats:
    shares = np.empty((len(below) + 1, *below.shape[1:]))
    shares[0], shares[-1] = below[0], whole - below[-1]
    np.subtract(below[1:], below[:-1], out=shares[1:-1])
    return shares
