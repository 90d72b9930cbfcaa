"""Whether a refit with a hidden confounder can be trusted.

Where U's coefficient is large beside a model's residual SD, the mixture has several modes, with saddles and nearly flat
ridges between them. At some modes U stands in for the treatment or the intercept, and every effect is then wrong.
"""

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.posterior.laplace import Approximation, LogDensity
from medgraph.posterior.stan_program import confounder_dose
from medgraph.posterior.stan_runners import Density
from medgraph.study.study import Study

FURTHEST_FROM_MODE = 1.0  # in posterior SDs, over all the parameters together
MEAN_ERRORS = 2.0  # a miss of the data's means within this many standard errors may be chance
WIDE = 1.5  # times the plain posterior's SD; a narrower spread cannot make a wild draw
PROBE = 2.0  # SDs from the mode
MOST_BEND_RATIO = 4.0  # so an SD may be out by a factor of two


class RefitDensity:
    """The log density at a fixed bias, in units where the plain posterior is a standard normal."""

    def __init__(self, joint: Density, plain: Approximation, bias: Floats) -> None:
        """`joint` takes the models' parameters and then the bias, on which it has a standard normal prior."""
        self.joint, self.plain, self.bias = joint, plain, bias

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        return self.with_bias_score(point)[:2]

    def with_bias_score(self, point: Floats) -> tuple[float, Floats, Floats]:
        """Also the gradient of the log likelihood in the bias."""
        mode, root = self.plain
        value, gradient = self.joint(np.concatenate([mode + root.dot(point), self.bias]))
        return value, gradient[: len(mode)].dot(root), gradient[len(mode) :] + self.bias


class ModeCheck:
    """A sound mode has a finite density and no slope, and reproduces the data's means in each arm."""

    def __init__(self, study: Study, largest_miss: float) -> None:
        """`largest_miss` is in SDs of a response, or on its model's log scale."""
        design, size = np.stack([np.ones(study.n_rows), confounder_dose(study)]), study.weights.sum()
        self._to_mean_square = np.linalg.pinv((design * study.weights) @ design.T) / size
        self._largest_miss = max(MEAN_ERRORS / np.sqrt(size), largest_miss)

    def passes(self, density: RefitDensity, fit: Approximation) -> bool:
        value, gradient, bias_score = density.with_bias_score(fit.mode)
        is_mode = np.isfinite(value) and np.linalg.norm(gradient.dot(fit.root)) < FURTHEST_FROM_MODE
        return bool(is_mode and self.miss(density.bias, bias_score) < self._largest_miss)

    def miss(self, bias: Floats, bias_score: Floats) -> float:
        """How far the worst model's means are from the data's, as a root mean square over the arms.

        The fit matches the data with U at each row's posterior probability, but the g-formula gives U its assumed
        prevalence. So a linear predictor is out by U's coefficient times the mean gap between the two. At a mode, the
        score of U's two log odds is the sum of those gaps, and their sum weighted by the treatment.
        """
        gaps = bias_score[:2]
        return float(np.abs(bias[2:]).max() * np.sqrt(gaps @ self._to_mean_square @ gaps))


def wide_axes(root: Floats) -> Floats:
    """One SD along each axis, if any, on which a normal is much wider than the plain posterior; the widest first."""
    variances, axes = np.linalg.eigh(root @ root.T)
    is_wide = variances > WIDE**2
    return (axes[:, is_wide] * np.sqrt(variances[is_wide])).T[::-1]


def curvature_holds(density: LogDensity, mode: Floats, axes: Floats) -> bool:
    """Whether the density bends about as the normal does, out where the draws fall along its widest axis."""
    if not len(axes):
        return True
    (low, before), (high, after) = (density(mode + side * axes[0]) for side in (-PROBE, PROBE))
    bend = (before - after).dot(axes[0]) / (2 * PROBE)
    return bool(np.isfinite(low + high) and 1 / MOST_BEND_RATIO < bend < MOST_BEND_RATIO)
