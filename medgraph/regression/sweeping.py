"""A whole pass of stepwise least squares, by sweeping one matrix of inner products (Goodnight, 1979)."""

import math

import numpy as np

from medgraph.core.arrays import Floats, Ints
from medgraph.core.compiling import compiled

LEAST_PIVOT = 1e-5  # as a share of the number of observations; sweeping on less would lose too many digits


@compiled(no_cpython_wrapper=True, _nrt=False)
def _sweep(products: Floats, pivot: int) -> None:
    """Puts a column into the regression, or takes it out again."""
    scale = 1 / products[pivot, pivot]
    for i in range(len(products)):
        if i != pivot:
            factor = products[i, pivot] * scale
            for k in range(len(products)):
                products[i, k] -= factor * products[pivot, k]
            products[i, pivot] = -factor
    for k in range(len(products)):
        products[pivot, k] *= scale
    products[pivot, pivot] = scale


@compiled(no_cpython_wrapper=True, _nrt=False)
def _left_after(products: Floats, start: int, stop: int, floor: float, block: Floats) -> float:
    """The residual sum of squares, were these columns swept. NaN if a pivot is under the floor."""
    size, last = stop - start, len(products) - 1
    for i in range(size + 1):
        for k in range(size + 1):
            block[i, k] = products[start + i if i < size else last, start + k if k < size else last]
    for j in range(size):
        if not block[j, j] > floor:
            return np.nan
        for i in range(j + 1, size + 1):
            factor = block[i, j] / block[j, j]
            for k in range(j + 1, size + 1):
                block[i, k] -= factor * block[j, k]
    return block[size, size]


@compiled(_nrt=False)
def climb_by_sweeping(
    products: Floats, states: Ints, moves: Ints, prices: Floats, adding: bool, room: float, n: float, block: Floats
) -> bool:
    """Takes `states` to where `Stepwise.climb` would, and says whether it could. Nearly dependent columns stop it.

    `products` is of the open columns and then the response, less what the forced columns explain. Each of the `moves`
    is a variable, a lower and a higher state, and the range of columns between those. `room` is for the open columns.
    """
    floor, last = LEAST_PIVOT * n, len(products) - 1
    for variable, low, high, start, stop in moves:
        if low == 0 and high == states[variable]:
            room -= stop - start
            for pivot in range(start, stop):
                if not products[pivot, pivot] > floor:
                    return False
                _sweep(products, pivot)
    while products[last, last] > floor:
        best, choice = -1e-4, -1
        for move in range(len(moves)):
            variable, low, high, start, stop = moves[move]
            if states[variable] == (low if adding else high) and (stop - start <= room or not adding):
                left = _left_after(products, start, stop, floor if adding else 0.0, block)
                if not left > floor:
                    return False
                change = n * math.log(left / products[last, last]) + (prices[move] if adding else -prices[move])
                if change < best - 1e-6:
                    best, choice = change, move
        if choice < 0:
            return True
        variable, low, high, start, stop = moves[choice]
        states[variable], room = high if adding else low, room - (stop - start)
        for pivot in range(start, stop):
            _sweep(products, pivot)
    return False
