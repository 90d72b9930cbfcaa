"""Newton's method, compiled once for each family around its `row_derivatives`."""

import hashlib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numba.extending import register_jitable

from medgraph.core.arrays import Floats
from medgraph.core.compiling import VECTOR_MATH, compiled
from medgraph.families.family import Derivatives, Observed
from medgraph.families.scalars import SCALAR_FUNCTIONS

MOST_STEPS = 60
MOST_HALVINGS = 30
BLOCK = 512  # observations at once, to stay within the processor's cache
DEPENDENT = 1e-9  # a pivot this far below its diagonal belongs to a parameter that the earlier ones fix

inner = compiled(no_cpython_wrapper=True, fastmath=VECTOR_MATH)
for _function in SCALAR_FUNCTIONS:
    register_jitable(error_model="numpy")(_function)


@compiled(fastmath=VECTOR_MATH)
def shared_information(predictors: Floats, weights: Floats, rows: Derivatives, others: Floats, is_own: bool) -> Floats:
    """Between the model's parameters and the coefficients that `others` would have.

    With `is_own`, `others` are the predictors, and the result is the whole information matrix.
    """
    curvature, cross, equations = rows.curvature, rows.cross_curvature, len(rows.score)
    size = len(predictors) * equations
    height = size + len(cross)
    shared, scaled = np.zeros((height, height if is_own else len(others) * equations)), np.zeros(BLOCK)
    for start in range(0, len(weights), BLOCK):
        first, length = np.uintp(start), np.uintp(min(BLOCK, len(weights) - start))  # unsigned indices vectorise
        for i in range(height):
            own, equation = divmod(i, equations)
            stop = own + 1 if is_own and i < size else len(others)
            for f in range(equations):
                if i < size:
                    for k in range(length):
                        scaled[k] = weights[first + k] * curvature[equation, f, first + k] * predictors[own, first + k]
                else:
                    for k in range(length):
                        scaled[k] = weights[first + k] * cross[i - size, f, first + k]
                for a in range(0, stop, 4):  # four sums share each load
                    b, c, d = min(a + 1, stop - 1), min(a + 2, stop - 1), min(a + 3, stop - 1)
                    sum_a = sum_b = sum_c = sum_d = 0.0
                    for k in range(length):
                        sum_a += scaled[k] * others[a, first + k]
                        sum_b += scaled[k] * others[b, first + k]
                        sum_c += scaled[k] * others[c, first + k]
                        sum_d += scaled[k] * others[d, first + k]
                    for j in range(min(4, stop - a)):
                        shared[i, (a + j) * equations + f] += (sum_a, sum_b, sum_c, sum_d)[j]
    for i in range(height if is_own else 0):
        for j in range(i + 1):
            if j >= size:
                shared[i, j] = rows.aux_curvature[i - size, j - size]
            shared[j, i] = shared[i, j]
    return shared


@compiled(fastmath=VECTOR_MATH)
def invert(information: Floats, ridge: float) -> Floats:
    """In place, by sweeping. A parameter that adds nothing to the earlier ones gets zeros, and so stays put."""
    size = len(information)
    floor, pivot_row = np.zeros(size), np.zeros(size)
    for j in range(size):
        information[j, j] += ridge
        floor[j] = DEPENDENT * abs(information[j, j])
    for j in range(size):
        scale = 1 / information[j, j] if information[j, j] > floor[j] else 0.0
        for k in range(size):
            pivot_row[k] = information[j, k] * scale
        pivot_row[j] = scale
        for i in range(size):
            factor, information[i, j] = information[i, j], 0.0
            for k in range(size):
                information[i, k] -= factor * pivot_row[k]
        for k in range(size):
            information[j, k] = pivot_row[k]
    return information


@inner
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for k in range(len(one)):
        total += one[k] * other[k]
    return total


@inner
def _predict(predictors: Floats, point: Floats, eta: Floats) -> None:
    eta.fill(0.0)
    for j in range(len(predictors)):
        for equation in range(len(eta)):
            coefficient = point[j * len(eta) + equation]
            for k in range(eta.shape[1]):
                eta[equation, k] += coefficient * predictors[j, k]


@inner
def _gradient(predictors: Floats, weights: Floats, rows: Derivatives, point: Floats, ridge: float) -> Floats:
    gradient, score = np.zeros(len(point)), rows.score
    for j in range(len(predictors)):
        for equation in range(len(score)):
            total = 0.0
            for k in range(len(weights)):
                total += weights[k] * score[equation, k] * predictors[j, k]
            gradient[j * len(score) + equation] = total
    for j in range(len(rows.aux_score)):
        gradient[len(predictors) * len(score) + j] = _dot(weights, rows.aux_score[j])
    for j in range(len(point)):
        gradient[j] -= ridge * point[j]
    return gradient


@cache
def _digest() -> str:
    sources = sorted((file.name, file) for file in files("medgraph.families").iterdir() if file.name.endswith(".py"))
    return hashlib.sha256(b"".join(file.read_bytes() for _, file in sources)).hexdigest()[:10]


@cache
def _callable_in_kernels(row_derivatives: Callable[..., None]) -> None:
    register_jitable(error_model="numpy")(row_derivatives)


def _compiled_around(row_derivatives: Callable[..., None], kernel: Callable[..., Any]) -> Any:
    """numba tells cached kernels apart by name, and sees no change in a callee's file. So the name holds both."""
    _callable_in_kernels(row_derivatives)
    kernel.__qualname__ = f"{row_derivatives.__qualname__.split('.')[0]}_{kernel.__name__}_{_digest()}"
    return compiled()(kernel)


@cache
def newton_for(row_derivatives: Callable[..., None]) -> Any:
    def newton(
        data: Observed,
        predictors: Floats,
        weights: Floats,
        point: Floats,
        ridge: float,
        tolerance: float,
        rows: Derivatives,
    ) -> tuple[float, Floats]:
        """Moves `point` to the maximum and fills `rows`. Returns the log likelihood and the covariance."""
        size, eta = len(predictors) * len(rows.score), np.zeros(rows.score.shape)
        value, step, covariance, trial = -np.inf, np.zeros(len(point)), np.zeros((0, 0)), np.zeros(len(point))
        for steps in range(MOST_STEPS + 1):
            for halvings in range(MOST_HALVINGS):
                for j in range(len(point)):
                    trial[j] = point[j] + step[j] / (1 << halvings)
                _predict(predictors, trial, eta)
                row_derivatives(data, eta, trial[size:], weights, rows)
                reached = _dot(weights, rows.log_lik) - 0.5 * ridge * _dot(trial, trial)
                if reached >= value or steps == 0:  # a step too far gives nonsense, which fails this
                    break
            else:
                break
            covariance = invert(shared_information(predictors, weights, rows, predictors, np.bool_(True)), ridge)
            gradient = _gradient(predictors, weights, rows, trial, ridge)
            for j in range(len(point)):
                point[j], step[j] = trial[j], _dot(covariance[j], gradient)
            value, promised = reached, _dot(step, gradient)
            if not promised > tolerance:
                for j in range(len(point)):
                    point[j] += step[j]
                return value + promised / 2, covariance
        return value, covariance

    return _compiled_around(row_derivatives, newton)


@cache
def derivatives_for(row_derivatives: Callable[..., None]) -> Any:
    def derivatives(data: Observed, eta: Floats, aux: Floats, weights: Floats, rows: Derivatives) -> None:
        row_derivatives(data, eta, aux, weights, rows)

    return _compiled_around(row_derivatives, derivatives)
