"""A p-value for G² by simulation, for tables too sparse for the chi-squared distribution."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.special import xlogy

from medgraph.core.arrays import Floats, row_keys
from medgraph.graphs.masks import components, members, neighbours_of
from medgraph.loglinear.scoring import proportional_fit
from medgraph.loglinear.solution import Solution

MOST_REPLICATES = 1999
FEWEST_REPLICATES = 199
WORK = 50_000_000
LARGEST_REFITTED_TABLE = 100_000


def monte_carlo_p(solution: Solution, rng: np.random.Generator) -> tuple[float, int]:
    """The p-value and its number of replicates."""
    table, cells = solution.margins.table, solution.margins.cells(solution.whole)
    refit = any(len(part) > 1 for part in solution.parts) and cells <= LARGEST_REFITTED_TABLE
    if not refit and table.counts.max() == 1:  # no shuffle can spread the observations more thinly
        return 1.0, MOST_REPLICATES
    cost = 20 * cells * len(solution.generators) if refit else table.n * len(table.variables)
    replicates = int(np.clip(WORK // cost, FEWEST_REPLICATES, MOST_REPLICATES))
    if not refit:
        return _share_beyond(np.fromiter(_shuffled(solution, rng), float, replicates), solution.g2), replicates
    # A sparse table's fit is rough, and tables drawn from it have too small a G². The fast double bootstrap of
    # Davidson and MacKinnon measures that shortfall by drawing once more from each replicate's own fit.
    first, second = np.array(list(islice(_bootstrapped(solution, rng), replicates))).T
    return _share_beyond(first, np.quantile(second, 1 - _share_beyond(first, solution.g2))), replicates


def _share_beyond(statistics: Floats, observed: float) -> float:
    return float((1 + np.sum(statistics >= observed - 1e-7)) / (1 + len(statistics)))


def _shuffled(solution: Solution, rng: np.random.Generator) -> Iterator[float]:
    """The exact conditional test. Shuffling one side of a separator within its strata keeps every fitted margin."""
    from medgraph.loglinear.kernels import shuffle_within

    table = solution.margins.table
    codes = np.repeat(table.codes, table.counts.astype(np.int64), axis=1)
    n, neighbours = codes.shape[1], neighbours_of(solution.generators + solution.ties)
    moves = [
        (separator, np.array(members(side)))
        for separator in sorted(set(solution.separators))
        for side in sorted(
            (part for part, _ in components(solution.whole & ~separator, neighbours)), key=int.bit_count
        )[:-1]
    ]
    while True:
        for separator, side in moves:
            stratum = row_keys((codes[place] for place in members(separator)), n)
            if stratum.max() >= n:
                stratum = np.unique(stratum, return_inverse=True)[1]
            shuffle_within(codes, side, stratum, rng.random(n))
        counts = np.unique(row_keys(codes, n), return_counts=True)[1]
        yield 2 * (float(counts @ np.log(counts)) - solution.log_lik)


def _bootstrapped(solution: Solution, rng: np.random.Generator) -> Iterator[tuple[float, float]]:
    """G² of a table drawn from the fit, and of one drawn from that table's fit."""
    table = solution.margins.table
    fitted = solution.fitted_at(np.indices(table.shape).reshape(len(table.shape), -1)).reshape(table.shape)

    def redrawn(means: Floats) -> tuple[float, Floats]:
        counts = rng.multinomial(round(table.n), means.ravel() / means.sum()).reshape(means.shape).astype(float)
        refitted = proportional_fit(counts, solution.generators, fitted > 0, 1e-8, 200)
        return 2 * float((xlogy(counts, counts) - xlogy(counts, refitted)).sum()), refitted

    while True:
        statistic, refitted = redrawn(fitted)
        yield statistic, redrawn(refitted)[0]
