"""Many moves of a stepwise selection at once, by sweeping one matrix of inner products (Goodnight, 1979)."""

import math

import numpy as np

from medgraph.core.arrays import Floats, Ints
from medgraph.core.compiling import compiled

LEAST_PIVOT = 1e-5  # as a share of the number of observations; sweeping on less would lose too many digits
NEAR_TIE = 0.25  # the share of its statistic by which a move's place in the order is in doubt
SWAY = 0.25  # the share of a move's margin by which others must shift it, for their order to matter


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


@compiled(no_cpython_wrapper=True, _nrt=False)
def _enter(products: Floats, states: Ints, moves: Ints, floor: float) -> int:
    """Sweeps the columns of these states, and gives their number, or -1 if a pivot is under the floor."""
    n_entered = 0
    for move in range(len(moves)):
        if moves[move, 1] == 0 and moves[move, 2] == states[moves[move, 0]]:
            for pivot in range(moves[move, 3], moves[move, 4]):
                if not products[pivot, pivot] > floor:
                    return -1
                _sweep(products, pivot)
                n_entered += 1
    return n_entered


@compiled(_nrt=False)
def climb_by_sweeping(
    products: Floats, states: Ints, moves: Ints, prices: Floats, adding: bool, room: float, n: float, block: Floats
) -> bool:
    """Takes `states` to where `Stepwise.climb` would, and says whether it could. Nearly dependent columns stop it.

    `products` is of the open columns and then the response, less what the forced columns explain. Each of the `moves`
    is a variable, a lower and a higher state, and the range of columns between those. `room` is for the open columns.
    """
    floor, last = LEAST_PIVOT * n, len(products) - 1
    n_entered = _enter(products, states, moves, floor)
    if n_entered < 0:
        return False
    room -= n_entered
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


@compiled()
def leap_by_sweeping(
    products: Floats, states: Ints, moves: Ints, prices: Floats, adding: bool, slack: float, floor: float
) -> int:
    """Takes `states` through the clear moves of a quadratic log likelihood, and gives their number.

    Moves that nearly tie could come in either order, which matters if one sways the other. So the leap ends at the last
    point where every such rival has moved too. The arguments are those of `climb_by_sweeping`.
    """
    if _enter(products, states, moves, floor) < 0:
        return 0
    walked, is_rival, block = states.copy(), np.zeros(len(states)), products.copy()
    statistics, changes = np.zeros(len(moves)), np.zeros(len(moves))
    # For a move that was passed over in a near tie: its statistic then, and how far that may shift.
    tied_at, leeway = np.zeros(len(moves)), np.zeros(len(moves))
    sign, n_walked, n_safe = 1 if adding else -1, 0, 0
    while True:
        choice = 0
        for move in range(len(moves)):
            variable, low, high, start, stop = moves[move]
            changes[move] = np.inf
            if walked[variable] == (low if adding else high):
                left = _left_after(products, start, stop, floor if adding else 0.0, block)
                if math.isnan(left):
                    return n_safe
                statistics[move] = abs(left - products[-1, -1])
                if 0 < leeway[move] < abs(statistics[move] - tied_at[move]):
                    is_rival[variable] = 1
                changes[move] = sign * (prices[move] - statistics[move])
            if changes[move] < changes[choice]:
                choice = move
        n_rivals = 0.0
        for variable in range(len(states)):
            n_rivals += is_rival[variable]
        if not n_rivals:
            n_safe = n_walked
            for variable in range(len(states)):
                states[variable] = walked[variable]
        if changes[choice] == np.inf or not _is_clear(sign * statistics[choice], sign * prices[choice], slack):
            return n_safe
        variable, low, high, start, stop = moves[choice]
        doubt = NEAR_TIE * (statistics[choice] + 1)
        for move in range(len(moves)):
            if move == choice or changes[move] == np.inf:
                continue
            if moves[move, 0] == variable:  # the two differ by one step of that variable, which must be clear too
                step = statistics[choice] - statistics[move], prices[choice] - prices[move]
                if not _is_clear(sign * step[0], sign * step[1], slack):
                    return n_safe
            elif not leeway[move] and changes[move] - changes[choice] < doubt + NEAR_TIE * statistics[move]:
                tied_at[move] = statistics[move]
                margin = min(_margin(moves, changes, move), _margin(moves, changes, choice))
                leeway[move] = SWAY * margin + 1e-12
        walked[variable], is_rival[variable], n_walked = high if adding else low, 0, n_walked + 1
        for pivot in range(start, stop):
            _sweep(products, pivot)


@compiled(no_cpython_wrapper=True)
def _margin(moves: Ints, changes: Floats, move: int) -> float:
    """How far a move's change is from that of staying put, and from that of its variable's other move."""
    margin = abs(changes[move])
    for other in range(len(moves)):
        if other != move and moves[other, 0] == moves[move, 0]:
            margin = min(margin, abs(changes[other] - changes[move]))
    return margin


@compiled(no_cpython_wrapper=True)
def _is_clear(gain: float, price: float, slack: float) -> bool:
    """Whether the gain beats the price even if it is out by the slack. Both are negative for a removal."""
    return min(gain / slack, gain * slack) > price
