"""The evidence that two variables are associated within the strata of others (Cochran, Mantel and Haenszel).

It assumes nothing of how the others act on either, and keeps its level when the strata are many and small.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import kl_div

from medgraph.core.arrays import Floats, Ints
from medgraph.core.compiling import compiled
from medgraph.loglinear.margins import pair_counts
from medgraph.study.table import Table

FEWEST_A_STRATUM = 4  # observations, on average. Each stratum costs one, so three quarters of the information stay
MOST_STRATA = 65_536
MOST_WEIGHED_DF = 100  # beyond it the covariance is too large, and the deviance, which is smaller, stands alone
kernel = compiled(_nrt=False)


@kernel
def _split(stratum: Ints, codes: Ints, levels: int, labels: Ints, finer: Ints) -> int:
    """Number the strata that one more variable makes, and count them. `labels` starts as zeros."""
    found = 0
    for row in range(len(stratum)):
        cell = np.uint32(stratum[row] * levels + codes[row])
        if labels[cell] == 0:
            found += 1
            labels[cell] = found
        finer[row] = labels[cell] - 1
    return found


@kernel
def _tabulate(
    stratum: Ints, one: Ints, other: Ints, counts: Floats, rows: Floats, columns: Floats, observed: Floats
) -> None:
    for row in range(len(counts)):
        rows[stratum[row], one[row]] += counts[row]
        columns[stratum[row], other[row]] += counts[row]
        observed[one[row], other[row]] += counts[row]


def _multinomial_covariances(shares: Floats) -> Floats:
    """Levels after the first, squared and read flat, x strata."""
    free = shares[1:]
    return (free[:, None] * (np.eye(len(free))[:, :, None] - free)).reshape(len(free) ** 2, -1)


class StratifiedTests:
    def __init__(self, table: Table, counts: Floats) -> None:
        occupied = counts > 0
        self.codes = np.ascontiguousarray(table.codes if occupied.all() else table.codes[:, occupied])
        self.variables = table.variables
        self.counts, self.shape = counts[occupied].astype(float), table.shape
        self.most_strata = min(counts.sum() / FEWEST_A_STRATUM, MOST_STRATA)

    def _strata(self, given: Sequence[int]) -> tuple[Ints, int]:
        stratum, finer = np.zeros((2, len(self.counts)), np.uint32)
        size = 1
        for place in given:
            levels = self.shape[place]
            found = _split(stratum, self.codes[place], levels, np.zeros(size * levels, np.uint32), finer)
            if found > self.most_strata:
                break
            stratum, finer, size = finer, stratum, found
        return stratum, size

    def _margins(self, one: int, other: int, given: Sequence[int]) -> tuple[Floats, Floats, Floats, Floats]:
        """The strata's sizes, each variable's shares as levels x strata, and the pooled two-way table."""
        r, c = self.shape[one], self.shape[other]
        stratum, size = self._strata(given)
        rows, columns, observed = np.zeros((size, r)), np.zeros((size, c)), np.zeros((r, c))
        _tabulate(stratum, self.codes[one], self.codes[other], self.counts, rows, columns, observed)
        totals = np.maximum(rows @ np.ones(r), 1e-300)
        return totals, rows.T.copy() / totals, columns.T.copy() / totals, observed

    def information(self, one: int, other: int, given: Sequence[int]) -> float:
        """How much the two still vary within the strata. A near copy of either among `given` leaves little."""
        totals, rows, columns, _ = self._margins(one, other, given)
        return float(totals @ ((rows * (1 - rows)).sum(axis=0) * (columns * (1 - columns)).sum(axis=0)))

    def evidence(self, one: int, other: int, given: Sequence[int]) -> float:
        """Near chi-squared on (r - 1)(c - 1) df. The strata are of as many of `given`, in order, as the data allow."""
        r, c = self.shape[one], self.shape[other]
        df = (r - 1) * (c - 1)
        if df == 0:
            return 0.0
        totals, rows, columns, observed = self._margins(one, other, given)
        expected = (rows * totals) @ columns.T
        deviance = 2 * float(kl_div(observed, expected).sum())
        if df > MOST_WEIGHED_DF or deviance < 1e-9:
            return deviance
        # The hypergeometric n² / (n - 1), kept finite where weights make a stratum smaller than two.
        scale = totals * np.where(totals > 2, totals / np.maximum(totals - 1, 1), 2)
        products = (_multinomial_covariances(rows) * scale) @ _multinomial_covariances(columns).T
        covariance = products.reshape(r - 1, r - 1, c - 1, c - 1).swapaxes(1, 2).reshape(df, df)
        excess = observed - expected
        free = excess[1:, 1:].ravel()
        score = float(free @ np.linalg.solve(covariance + (1e-9 + 1e-13 * covariance.trace()) * np.eye(df), free))
        # One coincidence of two rare levels makes a score statistic huge, and a likelihood ratio does not.
        pearson = float((excess**2 / np.maximum(expected, 1e-300)).sum())
        return score * min(1.0, deviance / pearson)

    def _part(self, places: Sequence[int]) -> Table:
        return Table(tuple(self.variables[place] for place in places), self.codes[list(places)], self.counts)

    def evidence_by_level(self, one: int, other: int, given: Sequence[int], modifier: int) -> float:
        """The sum over the modifier's levels, so that associations of opposite signs do not cancel."""
        part = self._part([one, other, *(place for place in given if place != modifier)])
        return sum(
            StratifiedTests(part, self.counts * (self.codes[modifier] == level)).evidence(
                0, 1, range(2, len(part.shape))
            )
            for level in range(self.shape[modifier])
        )

    def heterogeneity(self, places: Sequence[int], modifier: int) -> Floats:
        """For each pair of these variables, Pearson's chi-squared summed over the modifier's levels, less pooled."""
        part = self._part(places)
        apart, excess, expected = np.zeros((3, sum(part.shape), sum(part.shape)))
        for level in range(self.shape[modifier]):
            counts = self.counts * (self.codes[modifier] == level)
            observed = pair_counts(part, counts)
            fitted = np.outer(observed.diagonal(), observed.diagonal()) / max(counts.sum(), 1e-300) + 1e-300
            apart, excess, expected = (
                apart + (observed - fitted) ** 2 / fitted,
                excess + observed - fitted,
                expected + fitted,
            )
        starts = np.cumsum([0, *part.shape[:-1]])
        return np.add.reduceat(np.add.reduceat(apart - excess**2 / expected, starts, axis=0), starts, axis=1)
