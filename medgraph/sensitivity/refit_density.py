"""The log density of the models with a hidden confounder, at one value of its parameters."""

from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.posterior.laplace import Approximation
from medgraph.posterior.stan_runners import Density


class Evaluation(NamedTuple):
    point: Floats
    value: float
    gradient: Floats
    bias_score: Floats  # the gradient of the log likelihood in the bias


class RefitDensity:
    """The log density at a fixed bias, in units where the plain posterior is a standard normal."""

    def __init__(self, joint: Density, plain: Approximation, bias: Floats) -> None:
        """`joint` takes the models' parameters and then the bias, on which it has a standard normal prior."""
        self.joint, self.plain, self.bias = joint, plain, bias
        self.latest: Evaluation | None = None

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        return self.at(point)[1:3]

    def at(self, point: Floats) -> Evaluation:
        mode, root = self.plain
        value, gradient = self.joint(np.concatenate([mode + root.dot(point), self.bias]))
        self.latest = Evaluation(point, value, gradient[: len(mode)].dot(root), gradient[len(mode) :] + self.bias)
        return self.latest


class CorrectedDensity(RefitDensity):
    """The density of a sample of the rows, plus the linear term that gives it the gradient of them all at one point."""

    def __init__(self, sample: RefitDensity, whole: Evaluation) -> None:
        super().__init__(sample.joint, sample.plain, sample.bias)
        own = sample.at(whole.point)
        self.slope, self.bias_slope = whole.gradient - own.gradient, whole.bias_score - own.bias_score

    def at(self, point: Floats) -> Evaluation:
        _, value, gradient, score = super().at(point)
        self.latest = Evaluation(point, value + self.slope.dot(point), gradient + self.slope, score + self.bias_slope)
        return self.latest
