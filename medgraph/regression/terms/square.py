"""The curve that a parabola adds to a straight line."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError
from medgraph.regression.terms.linear import Linear
from medgraph.regression.terms.term import Basis, present
from medgraph.study.study import Study


@dataclass(frozen=True, eq=False)
class Square(Basis):
    """Uncorrelated with the line, so that the line's coefficient stays the average slope."""

    function = "square"
    line: Linear
    skewness: float

    @classmethod
    def of(cls, study: Study, name: str) -> Self:
        line, (values, weights) = Linear.of(study, name), present(study, name)
        x = line.columns({name: values})[0]
        skewness = float(x * x * x @ weights / weights.sum())
        return cls(line.variable, np.zeros(0), np.zeros(0), line, skewness).standardised_on(study)

    @classmethod
    def as_written(cls, study: Study, name: str) -> list[Basis]:
        if study.variables[name].levels:
            raise MedgraphError(f"square({name}) needs '{name}' to be a number.")
        square = cls.of(study, name)
        return [square.line, square]

    def raw(self, values: Floats) -> Floats:
        x = self.line.columns({self.variable.name: values})
        return x * (x - self.skewness) - 1
