"""The curve that a natural cubic spline adds to a straight line."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError
from medgraph.regression.terms.linear import Linear
from medgraph.regression.terms.term import Basis, Values, present
from medgraph.study.study import Study

# As quantiles: the two outer knots, then the inner ones in the order in which they are added (Harrell's, to five).
KNOTS = (0.05, 0.95, 0.5, 0.275, 0.725, 0.15, 0.85)
USUAL_COLUMNS = 3
HEAVIEST_VALUE = 0.1  # a value held by a larger share of the rows counts as this share when knots are placed


@dataclass(frozen=True, eq=False)
class Spline(Basis):
    """Each inner knot adds a column, uncorrelated with the line and with the earlier columns.

    So the line's coefficient stays the average slope, and the first few columns are a spline of their own.
    """

    function = "spline"
    knots: Floats  # on the standardised scale
    line: Linear
    mixing: Floats  # columns x (the constant, the line, and each inner knot's cubic)
    first: int = 0  # the number of the first column that this term holds

    @classmethod
    def of(cls, study: Study, name: str, n_columns: int = USUAL_COLUMNS) -> Self:
        """With fewer columns, or none, where the variable has too few values."""
        line, (values, weights) = Linear.of(study, name), present(study, name)
        distinct, place = np.unique(values, return_inverse=True)
        shares, x = np.bincount(place, weights) / weights.sum(), line.columns({name: distinct})[0]
        reached = np.cumsum(np.minimum(shares, HEAVIEST_VALUE))
        places = dict.fromkeys(np.searchsorted(reached, np.array(KNOTS) * reached[-1]).tolist())
        knots = x[list(places)[: 2 + n_columns]]
        powers = np.vstack([np.ones_like(x), x, *_cubics(x, knots)])
        if len(knots) < 3:
            return cls(line.variable, np.zeros(0), np.ones(0), knots, line, np.zeros((0, 2)))
        triangle = np.linalg.qr((powers * np.sqrt(shares)).T, mode="r")
        mixing = (np.linalg.inv(triangle) * np.sign(np.diag(triangle))).T[2:]
        return cls(line.variable, np.zeros(len(mixing)), np.ones(len(mixing)), knots, line, mixing)

    @classmethod
    def as_written(cls, study: Study, name: str) -> list[Basis]:
        if study.variables[name].levels or not (curve := cls.of(study, name)).labels:
            raise MedgraphError(f"spline({name}) needs '{name}' to be a number with several values.")
        return [curve.line, curve]

    def part(self, start: int, stop: int | None = None) -> Self:
        """Some of the columns."""
        kept = slice(start, stop)
        mixing = self.mixing[kept, : 2 + self.first + len(self.mixing[:stop])]
        knots = self.knots[: mixing.shape[1]]
        return replace(
            self, center=self.center[kept], scale=self.scale[kept], knots=knots, mixing=mixing, first=self.first + start
        )

    @property
    def labels(self) -> list[str]:
        return [f"{self.name}[{self.first + number + 1}]" for number in range(len(self.mixing))]

    def columns(self, values: Values) -> Floats:
        return self.raw(values[self.variable.name])  # they are standardised already

    def raw(self, values: Floats) -> Floats:
        x = self.line.columns({self.variable.name: values})[0]
        powers = np.array([np.ones_like(x), x, *_cubics(x, self.knots)])
        return (self.mixing @ powers.reshape(len(powers), -1)).reshape(-1, *x.shape)


def _cubics(x: Floats, knots: Floats) -> list[Floats]:
    """For each inner knot, a cubic that is zero before the first knot and straight beyond the last."""

    def beyond(knot: float) -> Floats:
        excess = np.maximum(x - knot, 0)
        return excess * excess * excess

    if len(knots) < 3:
        return []
    low, high = knots[:2]
    first, last = beyond(low), beyond(high)
    gap = (first - last) / (high - low)
    return [beyond(knot) - last - (high - knot) * gap for knot in knots[2:]]
