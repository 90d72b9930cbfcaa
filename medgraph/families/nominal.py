"""Multinomial logistic regression, with one equation for each level after the first."""

import numpy as np

from medgraph.arrays import Floats
from medgraph.families.base import Categorical, Derivatives, Observed, Response, Settings, without_aux
from medgraph.families.links import TINY
from medgraph.study.variables import Variable


class Nominal(Categorical):
    name = "nominal"
    model_words = "multinomial logistic regression"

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

    def derivatives(self, data: Observed, eta: Floats, aux: Floats, weights: Floats) -> Derivatives:
        probabilities = self.expected(eta, aux)
        later = probabilities[1:]
        return without_aux(
            np.log(np.maximum(probabilities.ravel()[data.level], TINY)),
            (data.y == np.arange(1, len(probabilities))[:, None]) - later,
            later[:, None] * (np.eye(len(later))[:, :, None] - later),
        )

    def expected(self, eta: Floats, aux: Floats) -> Floats:
        odds = np.concatenate([np.ones_like(eta[:1]), np.exp(np.minimum(eta, 300))])
        return odds / odds.sum(axis=0)
