"""Cumulative logit or probit regression: P(Y <= k) = F(cut k - eta). Aux are the cut points."""

import math
from itertools import pairwise

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.families.family import Categorical, Derivatives, Observed, Response, Settings
from medgraph.families.links import LINKS
from medgraph.families.scalars import TINY, latent
from medgraph.study.variables import Variable


class Cumulative(Categorical):
    name = "cumulative"
    has_intercept = False

    def __init__(self, variable: Variable, response: Response, weights: Floats, settings: Settings) -> None:
        super().__init__(variable, response, weights, settings)
        self.link = LINKS[settings.link]
        self.aux_names = tuple(f"cut {low}|{high}" for low, high in pairwise(self.levels))
        # The others are measured from the best known cut point. From one at a rare level, all would share its skew.
        reached = np.bincount(self.places(response), weights).cumsum() / weights.sum()
        self.anchor = int(np.abs(reached - 0.5).argmin())

    def observed(self, response: Response) -> Observed:
        constants = np.append(self.link.stan_flag, np.arange(len(self.aux_names)) == self.anchor).astype(float)
        return Observed(response.values, self.places(response), response.exposure, constants)

    def start(self, data: Observed, weights: Floats) -> Floats:
        reached = np.bincount(data.level, weights).cumsum()
        return self.link.quantile(reached[:-1] / reached[-1])

    @property
    def departures(self) -> Floats:
        """All the gaps together, which is a change of spread, then each but the first alone."""
        directions = np.eye(len(self.aux_names))[:, 1:]
        directions[1:, :1] = 1
        return directions

    def constrain(self, free: Floats) -> Floats:
        steps = np.cumsum(np.concatenate([np.zeros_like(free[:1]), np.exp(free[1:])]), axis=0)
        return free[:1] + steps - steps[self.anchor : self.anchor + 1]

    def unconstrain(self, aux: Floats) -> Floats:
        return np.append(aux[self.anchor : self.anchor + 1], np.log(np.diff(aux)))

    def tidy_aux(self, aux: Floats) -> Floats:
        return np.sort(aux, axis=0)

    def reported_aux(self, aux: Floats, shift: Floats) -> Floats:
        return aux - shift[0]

    @staticmethod
    def row_derivatives(data: Observed, eta: Floats, aux: Floats, weights: Floats, out: Derivatives) -> None:
        out.aux_curvature.fill(0.0)
        for row in range(len(weights)):
            level = data.level[row]
            top = latent(data.constants[0], aux[level] - eta[0, row]) if level < len(aux) else (1.0, 0.0, 0.0)
            bottom = latent(data.constants[0], aux[level - 1] - eta[0, row]) if level > 0 else (0.0, 0.0, 0.0)
            probability = max(top[0] - bottom[0], TINY)
            upper, lower = top[1] / probability, bottom[1] / probability
            upper_bend, lower_bend = upper * upper - top[2] / probability, lower * lower + bottom[2] / probability
            both = -upper * lower
            out.log_lik[row], out.score[0, row] = math.log(probability), lower - upper
            out.curvature[0, 0, row] = upper_bend + lower_bend + 2 * both
            if level < len(aux):
                out.aux_score[level, row], out.cross_curvature[level, 0, row] = upper, -upper_bend - both
                out.aux_curvature[level, level] += weights[row] * upper_bend
            if level > 0:
                out.aux_score[level - 1, row], out.cross_curvature[level - 1, 0, row] = -lower, -lower_bend - both
                out.aux_curvature[level - 1, level - 1] += weights[row] * lower_bend
            if 0 < level < len(aux):
                out.aux_curvature[level, level - 1] += weights[row] * both

    def expected(self, eta: Floats, aux: Floats) -> Floats:
        return _shares(self.link.cumulative(aux, eta), 1.0)

    def expected_sum(self, eta: Floats, aux: Floats, weights: Floats) -> Floats:
        return _shares(self.link.cumulative_sums(aux, eta[0], weights), weights.sum(axis=-1))

    def error(self, share: Floats) -> Floats:
        return self.link.quantile(share)

    def drawn(self, eta: Floats, aux: Floats, error: Floats) -> Floats:
        hidden = eta[0] + error
        places = np.zeros(hidden.shape, np.uint8)
        for cut in aux:
            places += (cut < hidden).view(np.uint8)
        return places.astype(float) if self.codes[-1] == len(aux) else self.codes.take(places)


def _shares(below: Floats, whole: Floats | float) -> Floats:
    shares = np.empty((len(below) + 1, *below.shape[1:]))
    shares[0], shares[-1] = below[0], whole - below[-1]
    np.subtract(below[1:], below[:-1], out=shares[1:-1])
    return shares
