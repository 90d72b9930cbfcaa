"""Draws from the normal approximation to a regression's posterior, as its predictors change from sweep to sweep.

The information is the costly part of Newton's method. The last sweep's is good enough to step to the new mode with, so
it is taken afresh only there, where it gives the draw its covariance.
"""

import numpy as np
from scipy.linalg import blas, lapack

from medgraph.core.arrays import Floats, matrix_power
from medgraph.families.family import Derivatives, Family, Response
from medgraph.regression.derivatives import derivatives_at, information_of, parameter_gradient
from medgraph.regression.fitting import SEPARATED, Fit, Regression, WeightedDesign
from medgraph.regression.selection import PRIOR_PRECISION

# The mode need only be found to a fraction of the noise that is then added to it.
TOLERANCE = 1.0
FEWEST_FOLLOWED = 28  # parameters; with fewer, a compiled fit is as quick
MOST_STEPS = 12
LEAST_KEPT = 0.5  # of the gain that a step promised


class Laplace:
    def __init__(self, family: Family, response: Response, weights: Floats) -> None:
        self.family, self.weights = family, weights
        self.regression = Regression(family, WeightedDesign(np.zeros((0, 0)), weights), response, PRIOR_PRECISION)
        self.mode: Floats | None = None  # the coefficients read flat, then the aux
        self.root: Floats | None = None  # the lower Cholesky factor of the information near it

    def draw(self, predictors: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Coefficients (predictors x equations) and aux."""
        size = len(predictors) * self.family.n_equations
        noise = rng.standard_normal(size + len(self.family.aux_names))
        if self.mode is not None and len(noise) >= FEWEST_FOLLOWED and self._follow(predictors, self.mode):
            point = self.mode + blas.dtrsv(self.root, noise, lower=True, trans=1)
        else:
            fit = self._fit(predictors)
            self.mode, self.root = fit.point, None
            point = self.mode + matrix_power(fit.covariance, 0.5) @ noise
        return point[:size].reshape(-1, self.family.n_equations), self.family.tidy_aux(point[size:])

    def _fit(self, predictors: Floats) -> Fit:
        self.regression.design, active = WeightedDesign(predictors, self.weights), np.arange(len(predictors))
        size = len(predictors) * self.family.n_equations
        if self.mode is None or np.abs(self.mode[:size]).max(initial=0) > SEPARATED:
            fit = self.regression.fit(active, None, TOLERANCE)
        else:
            fit = self.regression.fit_from(active, self.mode, TOLERANCE)
        del self.regression.design  # or every column would keep a copy of the design
        return fit

    def _follow(self, predictors: Floats, point: Floats) -> bool:
        """Moves the mode and its root, and says whether it could. It cannot where the quadratic is a poor guide."""
        value, rows = self._log_posterior(predictors, point)
        root, is_fresh = self.root, False
        for _ in range(MOST_STEPS):
            if root is None:
                information = information_of(predictors, self.weights, rows)
                information.ravel()[:: len(point) + 1] += PRIOR_PRECISION
                (root, failed), is_fresh = lapack.dpotrf(information.T, lower=True, overwrite_a=True), True
                if failed:
                    return False
            gradient = parameter_gradient(predictors, self.weights, rows) - PRIOR_PRECISION * point
            step = lapack.dpotrs(root, gradient, lower=True)[0]
            promised = step.dot(gradient)
            if promised > TOLERANCE:
                reached, tried = self._log_posterior(predictors, point + step)
                if 2 * (reached - value) > LEAST_KEPT * promised:
                    point, value, rows, is_fresh = point + step, reached, tried, False
                    continue
            if is_fresh:
                is_found = bool(promised <= TOLERANCE)
                self.mode, self.root = point + step if is_found else point, root
                return is_found
            root = None
        return False

    def _log_posterior(self, predictors: Floats, point: Floats) -> tuple[float, Derivatives]:
        size = len(predictors) * self.family.n_equations
        eta = point[:size].reshape(len(predictors), self.family.n_equations).T.dot(predictors)
        rows = derivatives_at(self.family, self.regression.data, eta, point[size:], self.weights)
        return self.weights.dot(rows.log_lik) - PRIOR_PRECISION * point.dot(point) / 2, rows
