"""Score and Wald statistics for many blocks of coefficients at once."""

import numpy as np

from medgraph.core.arrays import Floats, Ints
from medgraph.core.compiling import VECTOR_MATH, compiled

ALIASED = 1e-7  # a pivot this far below its column's own information adds nothing new


@compiled(no_cpython_wrapper=True)
def _widest(starts: Ints, stops: Ints) -> int:
    widest = 0
    for move in range(len(starts)):
        widest = max(widest, stops[move] - starts[move])
    return widest


@compiled(no_cpython_wrapper=True)
def _quadratic_form(matrix: Floats, vector: Floats, floor: Floats, size: int) -> float:
    """v' M^-1 v by elimination in place, on the lower triangle."""
    total = 0.0
    for j in range(size):
        pivot = matrix[j, j]
        if pivot <= floor[j]:
            continue
        total += vector[j] ** 2 / pivot
        for i in range(j + 1, size):
            factor = matrix[i, j] / pivot
            vector[i] -= factor * vector[j]
            for k in range(j + 1, i + 1):
                matrix[i, k] -= factor * matrix[k, j]
    return total


@compiled(fastmath=VECTOR_MATH)
def score_statistics(
    design: Floats,
    curvature: Floats,
    gram: Floats,
    score: Floats,
    cross: Floats,
    solved: Floats,
    starts: Ints,
    stops: Ints,
) -> Floats:
    """For adding each range of design rows. `cross` is their information shared with the model, `solved` its solve.

    `gram`, unless empty, has their own information ready.
    """
    equations = curvature.shape[0]
    widest = _widest(starts, stops) * equations
    matrix, vector, floor = np.zeros((widest, widest)), np.zeros(widest), np.zeros(widest)
    statistics = np.zeros(len(starts))
    for move in range(len(starts)):
        first, size = starts[move] * equations, (stops[move] - starts[move]) * equations
        for i in range(size):
            vector[i] = score[first + i]
            for j in range(i + 1):
                one, other, own = starts[move] + i // equations, starts[move] + j // equations, 0.0
                if len(gram):
                    own = gram[one, other]
                else:
                    for row in range(design.shape[1]):
                        own += curvature[i % equations, j % equations, row] * design[one, row] * design[other, row]
                floor[i] = ALIASED * own + 1e-12  # the last j is i, so this ends as the diagonal's
                for k in range(cross.shape[0]):
                    own -= cross[k, first + i] * solved[k, first + j]
                matrix[i, j] = own
        statistics[move] = _quadratic_form(matrix, vector, floor, size)
    return statistics


@compiled()
def wald_statistics(coefficients: Floats, covariance: Floats, active: Ints, starts: Ints, stops: Ints) -> Floats:
    """For removing each range of design rows. `coefficients` is active rows x equations, and `active` is sorted."""
    equations = coefficients.shape[1]
    widest = _widest(starts, stops) * equations
    matrix, vector, floor = np.zeros((widest, widest)), np.zeros(widest), np.zeros(widest)
    statistics = np.zeros(len(starts))
    for move in range(len(starts)):
        place = 0
        while active[place] != starts[move]:
            place += 1
        first, size = place * equations, (stops[move] - starts[move]) * equations
        for i in range(size):
            vector[i] = coefficients[place + i // equations, i % equations]
            for j in range(i + 1):
                matrix[i, j] = covariance[first + i, first + j]
        statistics[move] = _quadratic_form(matrix, vector, floor, size)
    return statistics
