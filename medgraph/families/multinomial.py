"""Multinomial logistic regression, with one equation for each level after the first."""

import math

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.families.family import Categorical, Derivatives, Observed, Response, Settings
from medgraph.families.scalars import TINY
from medgraph.study.variables import Variable


class Multinomial(Categorical):
    name = "multinomial"

    def __init__(self, variable: Variable, response: Response, weights: Floats, settings: Settings) -> None:
        super().__init__(variable, response, weights, settings)
        self.n_equations = len(self.levels) - 1

    @property
    def equation_names(self) -> tuple[str, ...]:
        return tuple(f"{level} vs {self.levels[0]}" for level in self.levels[1:])

    def observed(self, response: Response) -> Observed:
        """`level` is each row's place in the levels x rows matrix, read flat."""
        places = self.places(response)
        return Observed(
            places.astype(float), places * len(places) + np.arange(len(places)), response.exposure, np.zeros(1)
        )

    @staticmethod
    def row_derivatives(data: Observed, eta: Floats, aux: Floats, weights: Floats, out: Derivatives) -> None:
        for row in range(len(weights)):
            total, own = 1.0, int(data.y[row]) - 1
            for equation in range(len(eta)):
                out.score[equation, row] = math.exp(min(eta[equation, row], 300.0))
                total += out.score[equation, row]
            out.log_lik[row] = math.log(max((out.score[own, row] if own >= 0 else 1.0) / total, TINY))
            for equation in range(len(eta)):
                out.score[equation, row] /= total  # the probabilities, until the curvature is made of them
            for equation in range(len(eta)):
                for other in range(len(eta)):
                    bend = (equation == other) - out.score[other, row]
                    out.curvature[equation, other, row] = out.score[equation, row] * bend
            for equation in range(len(eta)):
                out.score[equation, row] = (equation == own) - out.score[equation, row]

    def expected(self, eta: Floats, aux: Floats) -> Floats:
        odds = np.concatenate([np.ones_like(eta[:1]), np.exp(np.minimum(eta, 300))])
        return odds / odds.sum(axis=0)
