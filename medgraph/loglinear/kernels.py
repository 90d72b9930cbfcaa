"""The inner loops on tables."""

import numpy as np

from medgraph.core.arrays import Floats, Ints
from medgraph.core.compiling import compiled

LANES = 32


@compiled()
def proportional_fit(
    fitted: Floats, observed: Floats, cell_of: Ints, size: int, tolerance: float, most_cycles: int
) -> None:
    """Scale `fitted` in place to each margin in turn.

    `cell_of` is generators x cells, into margins of at most `size`.
    """
    targets, current, ratios = np.zeros((len(cell_of), size)), np.zeros(size), np.zeros(size)
    for margin in range(len(cell_of)):
        for cell in range(len(observed)):
            targets[margin, cell_of[margin, cell]] += observed[cell]
    for cell in range(len(fitted)):
        current[cell_of[0, cell]] += fitted[cell]
    for _ in range(most_cycles):
        distance = 0.0
        for margin in range(len(cell_of)):
            for place in range(size):
                if current[place] > 0:
                    distance += (targets[margin, place] - current[place]) ** 2 / current[place]
                ratios[place] = targets[margin, place] / current[place] if current[place] > 0 else 0.0
                current[place] = 0.0
            following = (margin + 1) % len(cell_of)
            for cell in range(len(fitted)):
                fitted[cell] = scaled = fitted[cell] * ratios[cell_of[margin, cell]]
                current[cell_of[following, cell]] += scaled
        if distance < tolerance:
            return


@compiled()
def lattice_entropies(
    counts: Floats, cell: Ints, source: Ints, target: Ints, ends: Ints, n_log_n: Floats, out: Floats
) -> None:
    """Sum n log n over each margin, for each row of counts.

    All margins lie in one array, and each is summed from a larger. Rows go side by side, so no sum waits for another.
    """
    cells, totals = np.empty((ends[-1], min(LANES, len(counts)))), np.empty(LANES)
    for first in range(0, len(counts), LANES):
        lanes = min(LANES, len(counts) - first)
        for place in range(len(cells)):
            for lane in range(lanes):
                cells[place, lane] = 0.0
        for lane in range(lanes):
            for place in range(len(cell)):
                cells[cell[place], lane] = counts[first + lane, place]
        for place in range(len(source)):
            into, part = target[place], source[place]
            for lane in range(lanes):
                cells[into, lane] += cells[part, lane]
        start = 0
        for margin in range(len(ends)):
            for lane in range(lanes):
                totals[lane] = 0.0
            for place in range(start, ends[margin]):
                for lane in range(lanes):
                    count = cells[np.uint32(place), lane]
                    whole = np.uint32(np.int64(count))
                    totals[lane] += n_log_n[whole] if whole == count and whole < len(n_log_n) else count * np.log(count)
            for lane in range(lanes):
                out[first + lane, margin] = totals[lane]
            start = ends[margin]


@compiled()
def shuffle_within(codes: Ints, side: Ints, stratum: Ints, uniforms: Floats) -> None:
    """Fisher and Yates's shuffle of the variables in `side`, together, within every stratum in one pass.

    `codes` is variables x observations. Strata are numbered below the number of observations.
    """
    n = len(stratum)
    starts, met, order = np.zeros(n + 1, np.int64), np.zeros(n, np.int64), np.zeros(n, np.int64)
    for row in range(n):
        starts[stratum[row] + 1] += 1
    for own in range(n):
        starts[own + 1] += starts[own]
    for row in range(n):
        own = stratum[row]
        order[starts[own] + met[own]] = row
        met[own] += 1
        other = order[starts[own] + np.int64(uniforms[row] * met[own])]
        for place in side:
            codes[place, row], codes[place, other] = codes[place, other], codes[place, row]
