"""Weighted maximum likelihood for any family, on any subset of a design's columns."""

import importlib
import math
from functools import cache, cached_property, lru_cache
from types import ModuleType
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from medgraph.arrays import Floats, Ints, matrix_power
from medgraph.families.base import Derivatives, Family, Response
from medgraph.families.continuous import Continuous

RIDGE = 1e-7  # keeps separated or aliased fits finite, and moves no log likelihood by more than rounding would
TOLERANCE = 1e-5  # on twice the gain that another step promises
MOST_STEPS = 60
WIDEST_GRAM = 300


class Design:
    """Standardised predictors, one a row; row 0 is the intercept."""

    def __init__(self, matrix: Floats, weights: Floats) -> None:
        self.matrix = np.ascontiguousarray(matrix)
        self.weights = weights

    @cached_property
    def _gram(self) -> Floats:
        scaled = self.matrix * np.sqrt(self.weights)
        return scaled @ scaled.T

    def products(self, active: Ints) -> Floats:
        """The weighted inner products of these rows with all rows."""
        if len(self.matrix) <= WIDEST_GRAM:
            return self._gram.take(active, axis=0)
        return (self.matrix[active] * self.weights) @ self.matrix.T


class Fit(NamedTuple):
    active: Ints  # the design rows in use, sorted
    coefficients: Floats  # active x equations
    aux: Floats
    log_lik: float
    covariance: Floats  # of the coefficients read flat, then the aux
    rows: Derivatives | None = None


class Regression:
    """Newton's method with step halving."""

    # The likelihood ratio is taken to lie within this factor of the score or Wald statistic.
    slack = 1.5

    def __init__(self, family: Family, design: Design, response: Response, ridge: float = RIDGE) -> None:
        self.family, self.design, self.ridge = family, design, ridge
        self.data = family.observed(response)
        self.weights = design.weights

    def fit(self, active: Ints, start: Fit | None = None, tolerance: float = TOLERANCE) -> Fit:
        predictors = self.design.matrix[active]
        shape = (len(active), self.family.n_equations)
        point = self._start(active, start)
        size = shape[0] * shape[1]

        def evaluate(point: Floats) -> tuple[Derivatives, float]:
            eta = point[:size].reshape(shape).T @ predictors
            rows = self.family.derivatives(self.data, eta, point[size:], self.weights)
            return rows, float(self.weights @ rows.log_lik - 0.5 * self.ridge * point @ point)

        with np.errstate(all="ignore"):  # a step too far gives nonsense, which the halving rejects
            rows, value = evaluate(point)
            for _ in range(MOST_STEPS):
                weighted = self.weights * rows.score
                gradient = np.append(predictors @ weighted.T, rows.aux_score @ self.weights) - self.ridge * point
                covariance = _inverse(self._information(predictors, rows), self.ridge)
                step = covariance @ gradient
                promised = float(step @ gradient)
                if not promised > tolerance:
                    point, value = point + step, value + promised / 2
                    break
                for _ in range(30):
                    new_rows, new_value = evaluate(point + step)
                    if new_value >= value:
                        break
                    step = step / 2
                else:
                    break
                point, rows, value = point + step, new_rows, new_value
        return Fit(active, point[:size].reshape(shape), point[size:], value, covariance, rows)

    def _start(self, active: Ints, start: Fit | None) -> Floats:
        coefficients = np.zeros((len(self.design.matrix), self.family.n_equations))
        # A separated fit is far out, where Newton's method is slow to come back from.
        if (
            start is None
            or (start.coefficients.shape[1], len(start.aux)) != (self.family.n_equations, len(self.family.aux_names))
            or np.abs(start.coefficients).max(initial=0) > 8
        ):
            return np.append(coefficients[active], self.family.start(self.data, self.weights))
        coefficients[start.active] = start.coefficients
        return np.append(coefficients[active], start.aux)

    def _shared_information(self, predictors: Floats, rows: Derivatives, others: Floats) -> Floats:
        """Between the model's parameters and the coefficients that `others` would have."""
        n_equations, size = len(rows.score), len(predictors) * len(rows.score)
        left = np.empty((size + len(rows.aux_score), len(self.weights)))
        shared = np.empty((len(left), len(others), n_equations))
        for equation in range(n_equations):
            by_equation = left[:size].reshape(len(predictors), n_equations, len(self.weights))
            np.multiply(predictors[:, None], self.weights * rows.curvature[:, equation], out=by_equation)
            np.multiply(self.weights, rows.cross_curvature[:, equation], out=left[size:])
            shared[..., equation] = left @ others.T
        return shared.reshape(len(left), len(others) * n_equations)

    def _information(self, predictors: Floats, rows: Derivatives) -> Floats:
        left = self._shared_information(predictors, rows, predictors)
        if not len(rows.aux_score):
            return left
        return np.hstack([left, np.vstack([left[left.shape[1] :].T, rows.aux_curvature])])

    def derivatives(self, fit: Fit) -> Derivatives:
        if fit.rows is not None:
            return fit.rows
        return self.family.derivatives(
            self.data, fit.coefficients.T @ self.design.matrix[fit.active], fit.aux, self.weights
        )

    def draw(self, fit: Fit, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Coefficients and aux from the normal approximation to their posterior."""
        noise = matrix_power(fit.covariance, 0.5) @ rng.standard_normal(len(fit.covariance))
        size = fit.coefficients.size
        return fit.coefficients + noise[:size].reshape(fit.coefficients.shape), self.family.tidy_aux(
            fit.aux + noise[size:]
        )

    def gains(self, fit: Fit, starts: Ints, stops: Ints) -> Floats:
        """About twice the log likelihood gained by adding each range of design rows."""
        matrix, rows = self.design.matrix, self.derivatives(fit)
        shared = self._shared_information(matrix[fit.active], rows, matrix)
        score = (matrix @ (self.weights * rows.score).T).ravel()
        return _kernels().score_statistics(
            matrix, self.weights * rows.curvature, score, shared, fit.covariance @ shared, starts, stops
        )

    def losses(self, fit: Fit, starts: Ints, stops: Ints) -> Floats:
        """About twice the log likelihood lost by removing each range of design rows."""
        return _kernels().wald_statistics(fit.coefficients, fit.covariance, fit.active, starts, stops)

    def gain_of(self, fit: Fit, added: Ints) -> float:
        """The score statistic for adding these design rows together. The fit need not have quite converged."""
        rows, predictors = self.derivatives(fit), self.design.matrix[np.append(fit.active, added)]
        score = np.append(predictors @ (self.weights * rows.score).T, rows.aux_score @ self.weights)
        own = np.delete(score, np.arange(fit.coefficients.size, len(predictors) * len(rows.score)))
        return float(
            score @ _inverse(self._information(predictors, rows), self.ridge) @ score - own @ fit.covariance @ own
        )

    def influences(self, fit: Fit, wanted: Ints) -> Floats:
        """Wanted design rows x equations x observations: the pull on a coefficient, in or out of the model, up
        to scale.
        """
        others, predictors, rows = self.design.matrix[wanted], self.design.matrix[fit.active], self.derivatives(fit)
        own = _inverse(self._information(predictors, rows), self.ridge) @ parameter_scores(predictors, rows)
        pulls = others[:, None] * rows.score
        pulls -= (self._shared_information(predictors, rows, others).T @ own).reshape(pulls.shape)
        inside = own[: fit.coefficients.size].reshape(len(predictors), *rows.score.shape)
        pulls[np.isin(wanted, fit.active)] = inside[np.isin(fit.active, wanted)]
        return pulls


class LeastSquares(Regression):
    """The normal family in closed form, from inner products alone."""

    slack = 1.0

    def __init__(self, family: Family, design: Design, response: Response, ridge: float = RIDGE) -> None:
        super().__init__(family, design, response, ridge)
        weighted = self.weights * self.data.y
        self.products = design.matrix @ weighted
        self.total = float(weighted @ self.data.y)
        self.n = float(self.weights.sum())

    def fit(self, active: Ints, start: Fit | None = None, tolerance: float = TOLERANCE) -> Fit:
        """`covariance` is for the coefficients alone."""
        inverse = _inverse(self.design.products(active).take(active, axis=1), self.ridge)
        products = self.products.take(active)
        coefficients = inverse @ products
        variance = max((self.total - float(coefficients @ products)) / self.n, 1e-12)
        log_sd = 0.5 * math.log(variance)
        return Fit(active, coefficients[:, None], np.array([log_sd]), -self.n * (log_sd + 0.5), inverse * variance)

    def draw(self, fit: Fit, rng: np.random.Generator) -> tuple[Floats, Floats]:
        stretch = np.sqrt(self.n / rng.chisquare(max(self.n - len(fit.active), 3)))
        noise = matrix_power(fit.covariance, 0.5) @ rng.standard_normal(len(fit.covariance))
        return fit.coefficients + stretch * noise[:, None], fit.aux + np.log(stretch)

    def gains(self, fit: Fit, starts: Ints, stops: Ints) -> Floats:
        variance = math.exp(2 * fit.aux[0])
        shared = self.design.products(fit.active)
        score = self.products - fit.coefficients[:, 0] @ shared
        solved = fit.covariance @ shared / variance
        explained = _kernels().score_statistics(
            self.design.matrix, self.weights[None, None], score, shared, solved, starts, stops
        )
        return -self.n * np.log(np.maximum(1 - explained / (self.n * variance), 1e-12 / variance))

    def losses(self, fit: Fit, starts: Ints, stops: Ints) -> Floats:
        return self.n * np.log1p(super().losses(fit, starts, stops) / self.n)


def regression_for(family: Family, design: Design, response: Response, ridge: float = RIDGE) -> Regression:
    return (LeastSquares if isinstance(family, Continuous) else Regression)(family, design, response, ridge)


def parameter_scores(predictors: Floats, rows: Derivatives) -> Floats:
    """Parameters x observations, in the order of `Fit.covariance`."""
    return np.vstack([(predictors[:, None] * rows.score).reshape(-1, rows.score.shape[1]), rows.aux_score])


@cache
def _kernels() -> ModuleType:
    """numba loads only when a search starts; imputation and the g-formula do without."""
    return importlib.import_module("medgraph.families.kernels")


_identity = lru_cache(maxsize=128)(np.eye)


def _inverse(information: Floats, ridge: float) -> Floats:
    size = len(information)
    if size == 0:
        return information
    identity = _identity(size)
    _, inverse, failed = lapack.dposv(information + ridge * identity, identity)
    return np.linalg.pinv(np.nan_to_num(information), hermitian=True) if failed else inverse.T
