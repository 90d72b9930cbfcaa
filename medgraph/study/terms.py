"""How a variable enters a regression. The encoding is fixed once, then reused for counterfactual values."""

from dataclasses import dataclass

import numpy as np

from medgraph.core.arrays import Floats, moments
from medgraph.study.study import Study
from medgraph.study.variables import Variable


@dataclass(frozen=True, eq=False)
class Term:
    """A standardised number, or centred indicators of each level after the first."""

    variable: Variable
    center: Floats
    scale: float

    @classmethod
    def of(cls, study: Study, name: str) -> "Term":
        variable, column = study.variables[name], study.columns[name]
        if variable.levels:
            totals = np.bincount(column + 1, study.weights, len(variable.levels) + 1)[1:]
            return cls(variable, totals[1:] / totals.sum(), 1.0)
        mean, spread = moments(column, study.weights)
        return cls(variable, np.array([mean]), spread or 1.0)

    @property
    def labels(self) -> list[str]:
        name, levels = self.variable.name, self.variable.levels
        return [f"{name}[{level}]" for level in levels[1:]] if levels else [name]

    def columns(self, values: Floats) -> Floats:
        """The columns, along a new first axis."""
        across = (-1,) + (1,) * values.ndim
        if self.variable.levels:
            return (values == np.arange(1, len(self.center) + 1).reshape(across)) - self.center.reshape(across)
        return ((values - self.center[0]) / self.scale)[None]

    def score_first(self, values: Floats) -> Floats:
        """For an ordinal variable, the same span as a linear score and then what a factor adds to it."""
        columns = self.columns(values)
        if self.variable.type == "ordinal":
            ranks = np.arange(1, len(self.center) + 1)
            mean = ranks @ self.center
            columns[0] = (values - mean) / (np.sqrt(np.maximum(ranks**2 @ self.center - mean**2, 0)) or 1.0)
        return columns
