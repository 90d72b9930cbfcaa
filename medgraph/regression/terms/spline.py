"""The curve that a natural cubic spline adds to a straight line."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import block_diag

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
        if len(knots) < 3:
            return cls(line.variable, np.zeros(0), np.ones(0), knots, line, np.zeros((0, 2)))
        powers = _natural(knots) @ _powers(x, knots)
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
        return (self._of_cubes @ _powers(x.ravel(), self.knots)).reshape(-1, *x.shape)

    @cached_property
    def _of_cubes(self) -> Floats:
        return self.mixing @ _natural(self.knots) if len(self.mixing) else np.zeros((0, 2 + len(self.knots)))


def _powers(x: Floats, knots: Floats) -> Floats:
    """The constant, the line, and for each knot the cube of the excess over it."""
    powers = np.empty((2 + len(knots), len(x)))
    powers[0], powers[1] = 1, x
    for cube, knot in zip(powers[2:], knots.tolist(), strict=True):
        excess = np.maximum(x, knot)
        excess -= knot
        np.square(excess, out=cube)
        cube *= excess
    return powers


def _natural(knots: Floats) -> Floats:
    """Takes `_powers` to the constant, the line, and for each inner knot a cubic that is straight beyond the last."""
    low, high, *inner = knots
    shares = (high - np.array(inner)) / (high - low)
    return block_diag(np.eye(2), np.column_stack([-shares, shares - 1, np.eye(len(inner))]))
