"""Least-squares regressions of one variable's indicators on other variables', from two-way margins alone.

The evidence for a predictor is the residual degrees of freedom times Pillai's trace. With no other predictor that is
Pearson's chi-squared, times (n - 1) / n.
"""

from collections.abc import Sequence

import numpy as np

from medgraph.core.arrays import Floats, Ints
from medgraph.loglinear.margins import pair_counts
from medgraph.study.table import Table

RIDGE = 1e-7  # so that copied columns and empty levels need no special case


class Indicators:
    """The correlations of the indicators of every level but each variable's first."""

    def __init__(self, table: Table, counts: Floats) -> None:
        self.n, widths = float(counts.sum()), np.array(table.shape) - 1
        products = pair_counts(table, counts, first_level=1) / max(self.n, 1e-300)
        shares = products.diagonal()
        covariance = products - np.outer(shares, shares)
        spread = np.sqrt(np.where(covariance.diagonal() > 1e-12, covariance.diagonal(), np.inf))
        self.correlation = covariance / spread / spread[:, None] + RIDGE * np.eye(len(spread))
        starts = np.cumsum(widths) - widths
        self.columns = [slice(start, start + width) for start, width in zip(starts, widths, strict=True)]
        # Variables with as many levels are handled together: their places, and their columns.
        self.groups: list[tuple[Ints, Ints]] = []
        for width in np.unique(widths[widths > 0]):
            places = np.flatnonzero(widths == width)
            self.groups.append((places, starts[places, None] + np.arange(width)))
        self.blocks = [self.correlation[own[:, :, None], own[:, None, :]] for _, own in self.groups]

    def losses(self, response: int, predictors: Sequence[int]) -> Floats:
        """The evidence for each predictor given the others, from the inverse of their correlations."""
        spans = [np.arange(self.columns[place].start, self.columns[place].stop) for place in (response, *predictors)]
        used, owner = np.concatenate(spans), np.repeat(np.arange(len(spans)), list(map(len, spans)))
        precision = np.linalg.inv(self.correlation[np.ix_(used, used)])
        scaled = np.linalg.solve(precision * (owner[:, None] == owner), precision)
        traces = np.bincount(owner, (scaled[owner == 0].T * scaled[:, owner == 0]).sum(axis=1), len(spans))
        others = len(used) - len(spans[0]) - np.bincount(owner, minlength=len(spans))
        return (np.maximum(self.n - 1 - others, 0) * traces)[1:]


class Regression:
    """One response, with predictors added one at a time by Gram and Schmidt's method."""

    def __init__(self, indicators: Indicators, response: int, predictors: Sequence[int] = ()) -> None:
        self.indicators, self.response = indicators, response
        self.predictors: list[int] = []
        self._basis = np.empty((0, len(indicators.correlation)))
        self._blocks = indicators.blocks
        for place in predictors:
            self.add(place)

    def _residual(self, place: int) -> Floats:
        """The covariances of a variable's whitened residuals with every indicator."""
        own = self.indicators.columns[place]
        partial = self.indicators.correlation[own] - self._basis[:, own].T @ self._basis
        return np.linalg.inv(np.linalg.cholesky(partial[:, own])) @ partial

    def add(self, place: int) -> None:
        fresh = self._residual(place)
        self._basis = np.concatenate([self._basis, fresh])
        parts = (fresh.T[own] for _, own in self.indicators.groups)
        self._blocks = [block - part @ part.swapaxes(1, 2) for block, part in zip(self._blocks, parts, strict=True)]
        self.predictors.append(place)

    def gains(self) -> Floats:
        """The evidence for each variable as one more predictor."""
        residual, traces = self._residual(self.response).T, np.zeros(len(self.indicators.columns))
        for (places, own), block in zip(self.indicators.groups, self._blocks, strict=True):
            cross = residual[own]
            traces[places] = (cross * np.linalg.solve(block + RIDGE**2 * np.eye(own.shape[1]), cross)).sum(axis=(1, 2))
        traces[[self.response, *self.predictors]] = 0
        return max(self.indicators.n - 1 - len(self._basis), 0) * traces
