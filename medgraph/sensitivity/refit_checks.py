"""Whether a refit with a hidden confounder can be trusted.

Where U's coefficient is large beside a model's residual SD, the mixture has several modes, with saddles and nearly flat
ridges between them. At some modes U stands in for the treatment or the intercept, and every effect is then wrong.
"""

import math
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.posterior.laplace import Approximation, LogDensity
from medgraph.posterior.stan_program import confounder_dose
from medgraph.posterior.stan_runners import Density
from medgraph.study.study import Study

FURTHEST_FROM_MODE = 1.0  # in posterior SDs, over all the parameters together
NEAR = 0.5  # likewise
CLEAR = 0.8  # of the largest miss
MEAN_ERRORS = 2.0  # a miss of the data's means within this many standard errors may be chance
WIDE = 1.5  # times the plain posterior's SD; a narrower spread cannot make a wild draw
PROBE = 2.0  # SDs from the mode
MOST_BEND_RATIO = 4.0  # so an SD may be out by a factor of two


class Refit(NamedTuple):
    """In units where the plain posterior is a standard normal."""

    normal: Approximation
    wide_axis: Floats | None  # one SD along its widest axis, if it is much wider there than the plain posterior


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


class ModeCheck:
    """A sound mode has a finite density and no slope, and reproduces the data's means in each arm."""

    def __init__(self, study: Study, largest_miss: float) -> None:
        """`largest_miss` is in SDs of a response, or on its model's log scale."""
        design, size = np.stack([np.ones(study.n_rows), confounder_dose(study)]), study.weights.sum()
        self._to_mean_square = np.linalg.pinv((design * study.weights) @ design.T) / size
        self._largest_miss = max(MEAN_ERRORS / math.sqrt(size), largest_miss)

    def passes(self, density: RefitDensity, fit: Approximation) -> bool:
        """The search's latest evaluation settles it, if that is near the mode and passes clearly."""

        def is_sound(at: Evaluation, largest_miss: float) -> bool:
            is_mode = math.isfinite(at.value) and _length(at.gradient.dot(fit.root)) < FURTHEST_FROM_MODE
            return is_mode and self.miss(density.bias, at.bias_score) < largest_miss

        latest = density.latest
        if latest and _length(latest.point - fit.mode) < NEAR and is_sound(latest, CLEAR * self._largest_miss):
            return True
        return is_sound(density.at(fit.mode), self._largest_miss)

    def miss(self, bias: Floats, bias_score: Floats) -> float:
        """How far the worst model's means are from the data's, as a root mean square over the arms.

        The fit matches the data with U at each row's posterior probability, but the g-formula gives U its assumed
        prevalence. So a linear predictor is out by U's coefficient times the mean gap between the two. At a mode, the
        score of U's two log odds is the sum of those gaps, and their sum weighted by the treatment.
        """
        gaps = bias_score[:2]
        return float(np.abs(bias[2:]).max() * np.sqrt(gaps @ self._to_mean_square @ gaps))


def _length(vector: Floats) -> float:
    return math.sqrt(vector.dot(vector))


def refit_with(curvature: Floats, mode: Floats) -> Refit | None:
    """None at a saddle. The root is the symmetric one, which moves a draw least."""
    if not np.isfinite(curvature).all():
        return None
    bends, axes = np.linalg.eigh((curvature + curvature.T) / 2)
    if bends[0] <= 0:
        return None
    half, widest = axes / bends**0.25, bends[0] ** -0.5
    return Refit(Approximation(mode, half @ half.T), widest * axes[:, 0] if widest > WIDE else None)


def curvature_holds(density: LogDensity, mode: Floats, wide_axis: Floats | None) -> bool:
    """Whether the density bends about as the normal does, out where the draws fall along its widest axis."""
    if wide_axis is None:
        return True
    (low, before), (high, after) = (density(mode + side * wide_axis) for side in (-PROBE, PROBE))
    bend = (before - after).dot(wide_axis) / (2 * PROBE)
    return bool(np.isfinite(low + high) and 1 / MOST_BEND_RATIO < bend < MOST_BEND_RATIO)
