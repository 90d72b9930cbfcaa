"""Edge-wise search among chordal graphs, compiled.

Every function that it calls is in this file, so its cache stays true.

With S the common neighbours of u and v, the edge u-v changes twice the log likelihood by
2 (H(S, u, v) + H(S) - H(S, u) - H(S, v)), where H is a margin's sum of n log n. Adding it keeps the graph chordal if S
separates u from v, and removing it does if S is complete. So a move's worth changes only when its S does.
"""

import math
from typing import Any

import numpy as np

from medgraph.core.arrays import Floats, Ints
from medgraph.core.compiling import compiled

# Scratch arrays all come from the caller, so numba need not count references, which would be most of the work.
kernel = compiled(_nrt=False)
inner = compiled(_nrt=False, no_cpython_wrapper=True)
# numba compiles a function once more for each literal number that it may be passed.
ZERO: Any = np.int64(0)
NONE: Any = np.int64(-1)
WORD = 32  # edges in each word of a packed graph
EMPTY = -1
SMALLEST_GAIN = 1e-9
# The data are (codes, counts, shape, keys). The cache is (keys, entropies, how many are held). The scratch is
# (a list of variables, each row's cell, a table, marks, a queue).
Arrays = Any


@inner
def _tabulate(data: Arrays, scratch: Arrays, size: int) -> int:
    """The margin of the first `size` listed variables."""
    codes, counts, shape, _ = data
    listed, cell, table = scratch[0], scratch[1], scratch[2]
    cells = 1
    for row in range(len(counts)):
        cell[row] = 0
    for place in range(size):
        column, levels = codes[listed[place]], np.uint32(shape[listed[place]])
        cells *= shape[listed[place]]
        for row in range(len(counts)):
            cell[row] = cell[row] * levels + column[row]
    for place in range(cells):
        table[place] = 0.0
    for row in range(len(counts)):
        table[cell[row]] += counts[row]
    return cells


@inner
def _slot(held: Ints, key: int) -> int:
    slot = key & (len(held) - 1)
    while held[slot] != key and held[slot] != EMPTY:
        slot = (slot + 1) & (len(held) - 1)
    return slot


@inner
def _new_entropy(data: Arrays, cache: Arrays, scratch: Arrays, size: int, key: int) -> float:
    table, total = scratch[2], 0.0
    for place in range(_tabulate(data, scratch, size)):
        if table[place] > 0:
            total += table[place] * math.log(table[place])
    held, values, used = cache
    if 4 * used[0] < 3 * len(held):
        slot = _slot(held, key)
        held[slot], values[slot] = key, total
        used[0] += 1
    return total


@compiled(inline="always")
def _entropy(data: Arrays, cache: Arrays, scratch: Arrays, size: int, key: int) -> float:
    slot = _slot(cache[0], key)
    return cache[1][slot] if cache[0][slot] == key else _new_entropy(data, cache, scratch, size, key)


@inner
def _log_p(data: Arrays, scratch: Arrays, size: int, statistic: float) -> float:
    """Of independence of the last two listed variables given the rest, on the df that the occupied cells leave."""
    table, rows, columns = scratch[2], data[2][scratch[0][size - 2]], data[2][scratch[0][size - 1]]
    df = 0
    for first in range(0, _tabulate(data, scratch, size), rows * columns):
        product = 1
        for outer, outer_step, inner, inner_step in (
            (rows, columns, columns, np.int64(1)),
            (columns, np.int64(1), rows, columns),
        ):
            occupied = 0
            for i in range(outer):
                total = 0.0
                for j in range(inner):
                    total += table[first + i * outer_step + j * inner_step]
                occupied += total > 0
            product *= max(occupied - 1, 0)
        df += product
    half = statistic / 2
    if df == 0 or half <= 0:
        return 0.0
    # The upper tail at whole df is a finite sum.
    log_p = -half
    if df % 2:
        log_p = math.log(math.erfc(math.sqrt(half))) if half < 600 else -half - 0.5 * math.log(math.pi * half)
    for twice in range(2 - df % 2, df, 2):
        term = twice / 2 * math.log(half) - half - math.lgamma(twice / 2 + 1)
        log_p = max(log_p, term) + math.log1p(math.exp(-abs(log_p - term)))
    return log_p


@compiled(inline="always")
def _change(data: Arrays, cache: Arrays, scratch: Arrays, rule: Arrays, graph: Ints, u: int, v: int) -> float:
    """The change in the criterion from adding the edge, or from removing it if it is there."""
    shape, keys, listed = data[2], data[3], scratch[0]
    penalty, log_alpha, inflation = rule
    size, key, strata = ZERO, ZERO, 1.0
    for other in range(len(graph)):
        if graph[u, other] & graph[v, other]:
            listed[size] = other
            size, key, strata = size + 1, key ^ keys[other], strata * shape[other]
    if strata * shape[u] * shape[v] > len(scratch[2]):
        return np.inf
    gain = _entropy(data, cache, scratch, size, key)
    listed[size] = v
    gain -= _entropy(data, cache, scratch, size + 1, key ^ keys[v])
    listed[size] = u
    gain -= _entropy(data, cache, scratch, size + 1, key ^ keys[u])
    listed[size + 1] = v
    gain += _entropy(data, cache, scratch, size + 2, key ^ keys[u] ^ keys[v])
    gain *= 2 / inflation[u, v]
    if log_alpha < 0:
        change = _log_p(data, scratch, size + 2, gain) - log_alpha
    else:
        change = penalty * strata * (shape[u] - 1) * (shape[v] - 1) - gain
    return -change if graph[u, v] else change


@kernel
def keeps_chordal(graph: Ints, u: int, v: int, marks: Ints, queue: Ints) -> bool:
    size = 0
    for other in range(len(graph)):
        marks[other] = graph[u, other] & graph[v, other]
        if marks[other] and graph[u, v]:
            for place in range(size):
                if not graph[other, queue[place]]:
                    return False
            queue[size] = other
            size += 1
    if graph[u, v]:
        return True
    queue[0], marks[u], size = u, 1, 1
    while size:
        size -= 1
        vertex = queue[size]
        if graph[vertex, v]:
            return False
        for other in range(len(graph)):
            if graph[vertex, other] and not marks[other]:
                queue[size], marks[other] = other, 1
                size += 1
    return True


@inner
def _climb(
    data: Arrays,
    cache: Arrays,
    scratch: Arrays,
    rule: Arrays,
    movable: Ints,
    graph: Ints,
    present: int,
    changes: Floats,
    steps: Floats,
) -> None:
    """Take the best move until none helps, among edges that are (1) or are not (0) present.

    NaN marks a stale change.
    """
    n_variables, n_steps = len(graph), 0
    for u in range(n_variables):
        for v in range(u + 1, n_variables):
            changes[u, v] = np.nan if movable[u, v] and graph[u, v] == present else np.inf
    while True:
        best, first, second = -SMALLEST_GAIN, NONE, NONE
        for u in range(n_variables):
            for v in range(u + 1, n_variables):
                if not changes[u, v] >= best:
                    if math.isnan(changes[u, v]):
                        changes[u, v] = _change(data, cache, scratch, rule, graph, u, v)
                    # The margin keeps rounding from breaking a tie, which goes to the first pair.
                    if changes[u, v] < best - SMALLEST_GAIN:
                        best, first, second = changes[u, v], u, v
        if first < 0:
            steps[n_steps, 0] = EMPTY
            return
        changes[first, second] = np.inf
        if keeps_chordal(graph, first, second, scratch[3], scratch[4]):
            graph[first, second] = graph[second, first] = 1 - present
            steps[n_steps, 0], steps[n_steps, 1], steps[n_steps, 2] = first, second, best
            n_steps += 1
            for other in range(n_variables):
                for end, through in ((first, second), (second, first)):
                    if graph[through, other] and other != end and graph[end, other] == present and movable[end, other]:
                        changes[min(end, other), max(end, other)] = np.nan


@inner
def _score(data: Arrays, cache: Arrays, scratch: Arrays, graph: Ints, penalty: float) -> float:
    """The criterion, from each variable given its neighbours that come earlier in a maximum cardinality search."""
    shape, keys, listed, taken, earlier = data[2], data[3], scratch[0], scratch[3], scratch[4]
    for vertex in range(len(graph)):
        taken[vertex], earlier[vertex] = 0, 0
    score = 0.0
    for _ in range(len(graph)):
        vertex = -1
        for other in range(len(graph)):
            if not taken[other] and (vertex < 0 or earlier[other] > earlier[vertex]):
                vertex = other
        size, key, strata = ZERO, ZERO, 1.0
        for other in range(len(graph)):
            earlier[other] += graph[vertex, other]
            if graph[vertex, other] and taken[other]:
                listed[size] = other
                size, key, strata = size + 1, key ^ keys[other], strata * shape[other]
        listed[size], taken[vertex] = vertex, 1
        log_lik = _entropy(data, cache, scratch, size + 1, key ^ keys[vertex]) - _entropy(
            data, cache, scratch, size, key
        )
        score += penalty * strata * (shape[vertex] - 1) - 2 * log_lik
    return score


@kernel
def search(
    table: Arrays,
    counts: Floats,
    known: Arrays,
    cache: Arrays,
    scratch: Arrays,
    rules: Arrays,
    plan: Arrays,
    trace: Arrays,
    ends: Ints,
) -> None:
    """For each row of counts, pack into `ends` the forward and the backward graph, then 1 if the backward is better.

    `trace` is left holding the last row's graphs, final changes and steps, each by direction.
    """
    codes, shape, keys = table
    known_keys, known_entropies = known
    penalties, log_alpha, inflation, mean_inflation = rules
    movable, starts, forward, backward, from_forward = plan
    graphs, changes, steps = trace
    held, values, used = cache
    n_variables, n_words = len(shape), ends.shape[1] // 2
    for row in range(len(counts)):
        data = (codes, counts[row], shape, keys)
        for slot in range(len(held)):
            held[slot] = EMPTY
        for place in range(len(known_keys)):
            slot = _slot(held, known_keys[place])
            held[slot], values[slot] = known_keys[place], known_entropies[row, place]
        used[0] = len(known_keys)
        for direction in range(2):
            runs = backward if direction else forward or from_forward
            source = graphs[0] if direction and (from_forward or not backward) else starts[direction]
            graph = graphs[direction]
            for u in range(n_variables):
                for v in range(n_variables):
                    graph[u, v] = source[u, v]
            if runs:
                rule = (penalties[row], log_alpha, inflation)
                _climb(data, cache, scratch, rule, movable, graph, direction, changes[direction], steps[direction])
        bit, differ = 0, False
        for u in range(n_variables):
            for v in range(u + 1, n_variables):
                one, other = graphs[0 if forward else 1, u, v], graphs[1, u, v]
                ends[row, bit // WORD] |= np.int64(one) << (bit % WORD)
                ends[row, n_words + bit // WORD] |= np.int64(other) << (bit % WORD)
                bit, differ = bit + 1, differ or one != other
        if differ:
            penalty = penalties[row] * mean_inflation
            lead = _score(data, cache, scratch, graphs[0], penalty) - _score(data, cache, scratch, graphs[1], penalty)
            ends[row, -1] = lead > 1e-7
