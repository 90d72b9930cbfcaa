"""An indicator of each level after the first."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.regression.terms.term import Basis, present
from medgraph.study.study import Study


@dataclass(frozen=True, eq=False)
class Factor(Basis):
    """Centred but not scaled, so that the prior on a rare level is no looser than on a common one."""

    first: int = 1  # the first level with a column; 2 leaves what a factor adds to a line in the ranks

    @classmethod
    def of(cls, study: Study, name: str, first: int = 1) -> Self:
        variable, (values, weights) = study.variables[name], present(study, name)
        shares = np.bincount(values.astype(np.intp), weights, len(variable.levels))[first:] / weights.sum()
        return cls(variable, shares, np.ones(len(shares)), first)

    @property
    def labels(self) -> list[str]:
        return [f"{self.name}[{level}]" for level in self.variable.levels[self.first :]]

    def raw(self, values: Floats) -> Floats:
        return np.equal.outer(np.arange(self.first, len(self.variable.levels), dtype=float), values)

    def times(self, coefficients: Floats, values: Floats) -> Floats:
        """`coefficients @ columns`, without making the columns."""
        places = values.astype(np.intp) - self.first
        return coefficients.take(places, axis=-1, mode="clip") * (places >= 0) - (coefficients @ self.center)[..., None]
