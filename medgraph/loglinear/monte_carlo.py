"""A p-value for G² by simulation, for tables too sparse for the chi-squared distribution."""

from collections.abc import Iterator

import numpy as np
from scipy.special import xlogy

from medgraph.arrays import group_rows
from medgraph.graphs.masks import components, members, neighbours_of
from medgraph.loglinear.margins import Margins
from medgraph.loglinear.scoring import proportional_fit
from medgraph.loglinear.solution import Solution
from medgraph.study.table import Table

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
    statistics = (_bootstrapped if refit else _shuffled)(solution, rng)
    as_large = sum(next(statistics) >= solution.g2 - 1e-7 for _ in range(replicates))
    return (1 + as_large) / (1 + replicates), replicates


def _shuffled(solution: Solution, rng: np.random.Generator) -> Iterator[float]:
    """The exact conditional test. Shuffling one side of a separator within its strata keeps every fitted margin."""
    table = solution.margins.table
    codes = np.repeat(table.codes, table.counts.astype(np.int64), axis=1)
    n, neighbours = codes.shape[1], neighbours_of(solution.generators + solution.ties)
    moves = [
        (separator, list(members(side)))
        for separator in sorted(set(solution.separators))
        for side in sorted(
            (part for part, _ in components(solution.whole & ~separator, neighbours)), key=int.bit_count
        )[:-1]
    ]
    while True:
        for separator, side in moves:
            stratum = group_rows((codes[place] for place in members(separator)), n)[1]
            codes[np.ix_(side, np.argsort(stratum, kind="stable"))] = codes[
                np.ix_(side, np.argsort(stratum + rng.random(n)))
            ]
        counts = np.bincount(group_rows(codes, n)[1])
        yield 2 * (float(xlogy(counts, counts).sum()) - solution.log_lik)


def _bootstrapped(solution: Solution, rng: np.random.Generator) -> Iterator[float]:
    """The parametric bootstrap."""
    table = solution.margins.table
    codes = np.indices(table.shape).reshape(len(table.shape), -1).astype(np.uint8)
    fitted = solution.fitted_at(codes)
    while True:
        counts = rng.multinomial(round(table.n), fitted / fitted.sum()).astype(float)
        margins = Margins(Table(table.variables, codes, counts))
        log_lik = -sum(map(margins.entropy, solution.separators))
        for piece in solution.pieces:
            observed = margins.of(piece.mask)
            log_lik += float(
                xlogy(observed, proportional_fit(observed, piece.generators, piece.support, 1e-8, 200)).sum()
            )
        yield 2 * (margins.entropy(solution.whole) - log_lik)
