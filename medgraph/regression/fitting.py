"""Weighted maximum likelihood for any family, on any subset of a design's columns."""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Floats, Ints
from medgraph.families.family import Derivatives, Family, Response
from medgraph.families.normal import Normal
from medgraph.regression.derivatives import derivatives_at, parameter_gradient, parameter_scores
from medgraph.regression.newton import invert, newton_for, shared_information
from medgraph.regression.score_tests import score_statistics, wald_statistics

RIDGE = 1e-7  # keeps separated or aliased fits finite, and moves no log likelihood by more than rounding would
TOLERANCE = 1e-5  # on twice the gain that another step promises
SEPARATED = 8.0  # a standardised coefficient this large is on its way to infinity
LOOSE = 2.0  # a standardised coefficient's variance
LONGEST_SHIFT = 2.0  # of a standardised coefficient; a quadratic is no guide further off
WIDEST_GRAM = 300
NO_GRAM = np.empty((0, 0))


class WeightedDesign:
    """Standardised predictors, one a row; row 0 is the intercept."""

    def __init__(self, matrix: Floats, weights: Floats) -> None:
        self.matrix = np.ascontiguousarray(matrix)
        self.weights = weights

    @cached_property
    def gram(self) -> Floats:
        """All the weighted inner products, or none where they are too many."""
        if len(self.matrix) > WIDEST_GRAM:
            return NO_GRAM
        scaled = self.matrix * np.sqrt(self.weights)
        return scaled @ scaled.T

    def products(self, active: Ints) -> Floats:
        """The weighted inner products of these rows with all rows."""
        if len(self.gram):
            return self.gram.take(active, axis=0)
        return (self.matrix[active] * self.weights) @ self.matrix.T

    def products_among(self, active: Ints) -> Floats:
        if len(self.gram):
            return self.gram.take(active, axis=0).take(active, axis=1)
        return (self.matrix[active] * self.weights) @ self.matrix[active].T


class Fit(NamedTuple):
    active: Ints  # the design rows in use, sorted
    coefficients: Floats  # active x equations
    aux: Floats
    log_lik: float
    covariance: Floats  # of the coefficients read flat, then the aux
    rows: Derivatives | None = None
    promised: float = 0.0  # twice the gain that the last step promised, which is in `log_lik` but was not checked

    @property
    def point(self) -> Floats:
        return np.concatenate([self.coefficients.ravel(), self.aux])

    @property
    def is_regular(self) -> bool:
        """Whether the data pin every coefficient down. If not, the quadratic is no guide to the log likelihood."""
        return max(self.covariance.diagonal().tolist()[: self.coefficients.size], default=0) < LOOSE


class Regression:
    """By Newton's method."""

    # The likelihood ratio is taken to lie within this factor of the score or Wald statistic.
    slack = 1.5

    def __init__(self, family: Family, design: WeightedDesign, response: Response, ridge: float = RIDGE) -> None:
        self.family, self.design, self.ridge = family, design, ridge
        self.data = family.observed(response)
        self.weights = design.weights

    def fit(self, active: Ints, start: Fit | None = None, tolerance: float = TOLERANCE) -> Fit:
        return self.fit_from(active, self._start(active, start), tolerance)

    def refined(self, fit: Fit) -> Fit:
        """Carries on with a fit that was stopped early."""
        return self.fit_from(fit.active, fit.point, TOLERANCE)

    def fit_from(self, active: Ints, point: Floats, tolerance: float) -> Fit:
        if not self.family.has_derivatives:
            return self._fit_by_trust_region(active, point)
        rows = Derivatives.zeros(self.family, len(self.weights))
        matrix = self.design.matrix
        predictors = matrix if len(active) == len(matrix) else matrix.take(active, axis=0)
        value, covariance = newton_for(self.family.row_derivatives)(
            self.data, predictors, self.weights, point, self.ridge, tolerance, rows
        )
        size = len(active) * self.family.n_equations
        promised = min(abs(2 * (value - self.weights.dot(rows.log_lik)) + self.ridge * point.dot(point)), tolerance)
        coefficients = point[:size].reshape(-1, self.family.n_equations)
        return Fit(active, coefficients, point[size:], value, covariance, rows, promised)

    def _fit_by_trust_region(self, active: Ints, start: Floats) -> Fit:
        """For a family whose derivatives are numerical, which compiled code cannot call."""
        from scipy import optimize

        predictors, size = self.design.matrix[active], len(active) * self.family.n_equations

        @lru_cache(maxsize=1)
        def rows_at(*point: float) -> Derivatives:
            coefficients, aux = np.split(np.array(point), [size])
            eta = coefficients.reshape(-1, self.family.n_equations).T @ predictors
            return derivatives_at(self.family, self.data, eta, aux, self.weights)

        def loss(point: Floats) -> tuple[float, Floats]:
            rows = rows_at(*point)
            gradient = parameter_scores(predictors, rows) @ self.weights - self.ridge * point
            return 0.5 * self.ridge * point @ point - self.weights @ rows.log_lik, -gradient

        def curvature(point: Floats) -> Floats:
            information = shared_information(predictors, self.weights, rows_at(*point), predictors, True)
            return information + self.ridge * np.eye(len(point))

        best = optimize.minimize(loss, start, jac=True, hess=curvature, method="trust-exact")
        coefficients, rows = best.x[:size].reshape(-1, self.family.n_equations), rows_at(*best.x)
        return Fit(active, coefficients, best.x[size:], -best.fun, self._covariance(predictors, rows), rows)

    def _start(self, active: Ints, start: Fit | None) -> Floats:
        equations = self.family.n_equations
        # A separated fit is far out, where Newton's method is slow to come back from.
        if (
            start is None
            or (start.coefficients.shape[1], len(start.aux)) != (equations, len(self.family.aux_names))
            or max(map(abs, start.coefficients.ravel().tolist()), default=0) > SEPARATED
        ):
            return np.concatenate([np.zeros(len(active) * equations), self.family.start(self.data, self.weights)])
        coefficients = np.zeros((len(self.design.matrix), equations))
        coefficients[start.active] = start.coefficients
        return np.concatenate([coefficients.take(active, axis=0).ravel(), start.aux])

    def without(self, fit: Fit, first: int, end: int) -> Fit:
        """A start for the fit that lacks `fit.active[first:end]`: the best such point of the fit's own quadratic."""
        if not fit.is_regular:
            return fit
        point, dropped = fit.point, slice(first * self.family.n_equations, end * self.family.n_equations)
        shift = fit.covariance[:, dropped].dot(invert(fit.covariance[dropped, dropped].copy(), 0.0).dot(point[dropped]))
        point -= shift
        coefficients, aux = point[: fit.coefficients.size], point[fit.coefficients.size :]
        own_aux = aux[: len(self.family.aux_names)]
        if not np.abs(shift).max() < LONGEST_SHIFT or self.family.tidy_aux(own_aux).tobytes() != own_aux.tobytes():
            return fit
        return Fit(fit.active, coefficients.reshape(fit.coefficients.shape), aux, fit.log_lik, fit.covariance)

    def own_rows(self, active: Ints) -> Ints:
        """Where these design rows are among those that have coefficients."""
        return active

    def _quadratic(self, fit: Fit, wanted: Ints) -> tuple[Floats, Floats]:
        """The information and gradient at a fit, in the coefficients of the wanted design rows and then the aux."""
        predictors, rows = self.design.matrix.take(wanted, axis=0), self.derivatives(fit)
        gradient = parameter_gradient(predictors, self.weights, rows)
        return shared_information(predictors, self.weights, rows, predictors, True), gradient

    def working_products(self, fit: Fit, given: Ints, others: Ints) -> Floats:
        """As `LeastSquares.left_by`, for the least squares that the log likelihood is like near this fit."""
        wanted, equations = np.concatenate([others, given]), self.family.n_equations
        information, gradient = self._quadratic(fit, wanted)
        size, point = len(others) * equations, np.zeros((wanted.max() + 1, equations))
        point[self.own_rows(fit.active)] = fit.coefficients
        # The gradient where the others' coefficients are all zero.
        gradient += information[:, :size] @ point[self.own_rows(others)].ravel()
        shared = np.column_stack([information[:, :size], gradient])
        own = np.vstack([shared[:size], np.append(gradient[:size], 0)])
        return own - shared[size:].T @ (invert(information[size:, size:].copy(), self.ridge) @ shared[size:])

    def _covariance(self, predictors: Floats, rows: Derivatives) -> Floats:
        return invert(shared_information(predictors, self.weights, rows, predictors, True), self.ridge)

    def derivatives(self, fit: Fit) -> Derivatives:
        if fit.rows is not None:
            return fit.rows
        eta = fit.coefficients.T @ self.design.matrix[fit.active]
        return derivatives_at(self.family, self.data, eta, fit.aux, self.weights)

    def gains(self, fit: Fit, starts: Ints, stops: Ints) -> Floats:
        """About twice the log likelihood gained by adding each range of design rows."""
        first, end = (starts.min(), stops.max()) if len(starts) else (0, 0)
        matrix, predictors, rows = self.design.matrix[first:end], self.design.matrix[fit.active], self.derivatives(fit)
        shared = shared_information(predictors, self.weights, rows, matrix, False)
        score, solved = (matrix @ (self.weights * rows.score).T).ravel(), fit.covariance @ shared
        if fit.promised > TOLERANCE:  # less the part that is only there because the fit was stopped early
            score = score - parameter_gradient(predictors, self.weights, rows) @ solved
        curvature = self.weights * rows.curvature
        return score_statistics(matrix, curvature, NO_GRAM, score, shared, solved, starts - first, stops - first)

    def losses(self, fit: Fit, starts: Ints, stops: Ints) -> Floats:
        """About twice the log likelihood lost by removing each range of design rows."""
        return wald_statistics(fit.coefficients, fit.covariance, fit.active, starts, stops)

    def gain_of(self, fit: Fit, added: Ints) -> float:
        """The score statistic for adding these design rows together. The fit need not have quite converged."""
        rows, predictors = self.derivatives(fit), self.design.matrix[np.append(fit.active, added)]
        score = np.append(predictors @ (self.weights * rows.score).T, rows.aux_score @ self.weights)
        own = np.delete(score, np.arange(fit.coefficients.size, len(predictors) * len(rows.score)))
        return float(score @ self._covariance(predictors, rows) @ score - own @ fit.covariance @ own)

    def added_covariance(self, fit: Fit, added: Ints) -> Floats:
        """Of the coefficients that these design rows would have, where they are zero."""
        own = slice(fit.coefficients.size, fit.coefficients.size + len(added) * self.family.n_equations)
        return self._covariance(self.design.matrix[np.append(fit.active, added)], self.derivatives(fit))[own, own]

    def influences(self, fit: Fit, wanted: Ints) -> Floats:
        """Wanted design rows x equations x observations: the pull on a coefficient, in or out of the model, up
        to scale.
        """
        others, predictors, rows = self.design.matrix[wanted], self.design.matrix[fit.active], self.derivatives(fit)
        own = self._covariance(predictors, rows) @ parameter_scores(predictors, rows)
        pulls = others[:, None] * rows.score
        pulls -= (shared_information(predictors, self.weights, rows, others, False).T @ own).reshape(pulls.shape)
        inside = own[: len(predictors) * len(rows.score)].reshape(len(predictors), *rows.score.shape)
        place, own_place = (wanted[:, None] == fit.active).nonzero()
        pulls[place] = inside[own_place]
        return pulls


class LeastSquares(Regression):
    """The normal family in closed form, from inner products alone."""

    slack = 1.0

    def __init__(self, family: Family, design: WeightedDesign, response: Response, ridge: float = RIDGE) -> None:
        super().__init__(family, design, response, ridge)
        weighted = self.weights * self.data.y
        self.products = design.matrix @ weighted
        self.total = float(weighted @ self.data.y)
        self.n = float(self.weights.sum())

    def fit(self, active: Ints, start: Fit | None = None, tolerance: float = TOLERANCE) -> Fit:
        """`covariance` is for the coefficients alone."""
        inverse = invert(self.design.products_among(active), self.ridge)
        products = self.products.take(active)
        coefficients = inverse @ products
        variance = max((self.total - float(coefficients @ products)) / self.n, 1e-12)
        log_sd = 0.5 * math.log(variance)
        return Fit(active, coefficients[:, None], np.array([log_sd]), -self.n * (log_sd + 0.5), inverse * variance)

    def without(self, fit: Fit, first: int, end: int) -> Fit:
        return fit

    def left_by(self, given: Ints, others: Ints) -> Floats:
        """The inner products of the other design rows, and last the response, less what the given rows explain."""
        given = self.own_rows(given)
        rows, size = np.concatenate([given, self.own_rows(others)]), len(given)
        products = np.empty((len(rows) + 1, len(rows) + 1))
        products[:-1, :-1], products[-1, -1] = self.design.products_among(rows), self.total
        products[-1, :-1] = products[:-1, -1] = self.products.take(rows)
        shared = products[:size, size:]
        return products[size:, size:] - shared.T @ (invert(products[:size, :size].copy(), self.ridge) @ shared)

    def gains(self, fit: Fit, starts: Ints, stops: Ints) -> Floats:
        variance = math.exp(2 * fit.aux[0])
        shared = self.design.products(fit.active)
        score = self.products - fit.coefficients[:, 0] @ shared
        solved = fit.covariance @ shared / variance
        explained = score_statistics(
            self.design.matrix, self.weights.reshape(1, 1, -1), self.design.gram, score, shared, solved, starts, stops
        )
        return -self.n * np.log(np.maximum(1 - explained / (self.n * variance), 1e-12 / variance))

    def losses(self, fit: Fit, starts: Ints, stops: Ints) -> Floats:
        return self.n * np.log1p(super().losses(fit, starts, stops) / self.n)

    def influences(self, fit: Fit, wanted: Ints) -> Floats:
        """What the model leaves of each design row, times what it leaves of the response."""
        predictors, inverse = self.design.matrix[fit.active], fit.covariance * math.exp(-2 * fit.aux[0])
        mixing = -self.design.products(fit.active)[:, wanted].T @ inverse
        place, own_place = (wanted[:, None] == fit.active).nonzero()
        mixing[place] = inverse[own_place]
        pulls = self.design.matrix[wanted]
        pulls[place] = 0
        pulls += mixing @ predictors
        pulls *= self.data.y - fit.coefficients[:, 0] @ predictors
        return pulls[:, None]


def regression_for(family: Family, design: WeightedDesign, response: Response, ridge: float = RIDGE) -> Regression:
    return (LeastSquares if isinstance(family, Normal) else Regression)(family, design, response, ridge)
