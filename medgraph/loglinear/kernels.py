"""The inner loops on tables."""

import numpy as np

from medgraph.arrays import Floats, Ints
from medgraph.compiling import compiled


@compiled()
def proportional_fit(
    fitted: Floats, observed: Floats, cell_of: Ints, size: int, tolerance: float, most_cycles: int
) -> None:
    """Scale `fitted` in place to each margin in turn.

    `cell_of` is generators x cells, into margins of at most `size`.
    """
    targets, current = np.zeros((len(cell_of), size)), np.zeros(size)
    for margin in range(len(cell_of)):
        for cell in range(len(observed)):
            targets[margin, cell_of[margin, cell]] += observed[cell]
    for _ in range(most_cycles):
        distance = 0.0
        for margin in range(len(cell_of)):
            for place in range(size):
                current[place] = 0.0
            for cell in range(len(fitted)):
                current[cell_of[margin, cell]] += fitted[cell]
            for place in range(size):
                if current[place] > 0:
                    distance += (targets[margin, place] - current[place]) ** 2 / current[place]
                    current[place] = targets[margin, place] / current[place]
            for cell in range(len(fitted)):
                fitted[cell] *= current[cell_of[margin, cell]]
        if distance < tolerance:
            return


@compiled()
def lattice_entropies(
    counts: Floats, cell: Ints, source: Ints, target: Ints, ends: Ints, n_log_n: Floats, out: Floats
) -> None:
    """Sum n log n over each margin, for each row of counts.

    All margins lie in one array, and each is summed from a larger.
    """
    cells = np.empty(ends[-1])
    for row in range(len(counts)):
        for place in range(len(cells)):
            cells[place] = 0.0
        for place in range(len(cell)):
            cells[cell[place]] = counts[row, place]
        for place in range(len(source)):
            cells[target[place]] += cells[source[place]]
        start = 0
        for margin in range(len(ends)):
            total = 0.0
            for place in range(start, ends[margin]):
                count = cells[np.uint32(place)]
                whole = np.uint32(np.int64(count))
                total += n_log_n[whole] if whole == count and whole < len(n_log_n) else count * np.log(count)
            out[row, margin] = total
            start = ends[margin]
