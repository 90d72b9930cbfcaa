"""What a term supplies. Its encoding is fixed once, on a study, and then serves any other values."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.study.study import Study
from medgraph.study.variables import Variable

# By variable: numbers, or the places of levels. The arrays have the same number of axes, and broadcast.
Values = Mapping[str, Floats]
# One standardised column as a sum of raw ones. A key holds the labels that are multiplied; () is the constant.
Recipe = dict[tuple[str, ...], float]


class Term(ABC):
    @property
    @abstractmethod
    def name(self) -> str:
        """As a user writes it, such as "age", "log(dose)" or "arm:sleep"."""

    @property
    @abstractmethod
    def parts(self) -> tuple[Basis, ...]:
        """The terms of one variable that it is the product of."""

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return tuple(part.variable.name for part in self.parts)

    @property
    @abstractmethod
    def labels(self) -> list[str]:
        """One for each column."""

    @abstractmethod
    def columns(self, values: Values) -> Floats:
        """The standardised columns, along a new first axis."""

    @abstractmethod
    def recipes(self) -> list[Recipe]:
        """One for each column. They take coefficients and priors to and from the scale of the data."""


@dataclass(frozen=True, eq=False)
class Basis(Term):
    """A term of one variable. A subclass gives the raw columns, which are centred and scaled here."""

    function: ClassVar[str | None] = None  # what a user writes around a column's name to ask for this term
    variable: Variable
    center: Floats
    scale: Floats

    @classmethod
    def of(cls, study: Study, name: str) -> Self:
        return cls(study.variables[name], np.zeros(0), np.zeros(0)).standardised_on(study)

    @classmethod
    def as_written(cls, study: Study, name: str) -> list[Basis]:
        """The terms that `function(name)` stands for."""
        return [cls.of(study, name)]

    @abstractmethod
    def raw(self, values: Floats) -> Floats:
        """The columns on the scale of the data, along a new first axis."""

    def standardised_on(self, study: Study) -> Self:
        values, weights = present(study, self.variable.name)
        raw, shares = self.raw(values), weights / weights.sum()
        center = raw @ shares
        spread = np.sqrt(np.square(raw - center[:, None]) @ shares)
        return replace(self, center=center, scale=np.where(spread > 0, spread, 1))

    @property
    def name(self) -> str:
        return self.variable.name if self.function is None else f"{self.function}({self.variable.name})"

    @property
    def parts(self) -> tuple[Basis, ...]:
        return (self,)

    @cached_property
    def encoding(self) -> Hashable:
        """Terms with the same one give the same columns."""

        def comparable(value: object) -> object:
            if isinstance(value, np.ndarray):
                return value.tobytes()
            return value.encoding if isinstance(value, Basis) else value

        return type(self), *(comparable(getattr(self, each.name)) for each in fields(self))

    @property
    def labels(self) -> list[str]:
        return [self.name]

    def columns(self, values: Values) -> Floats:
        raw = self.raw(values[self.variable.name])
        across = (-1,) + (1,) * (raw.ndim - 1)
        columns = raw - self.center.reshape(across)
        columns *= 1 / self.scale.reshape(across)
        return columns

    def recipes(self) -> list[Recipe]:
        return [
            {(label,): 1 / scale, (): -center / scale}
            for label, center, scale in zip(self.labels, self.center, self.scale, strict=True)
        ]


def present(study: Study, name: str) -> tuple[Floats, Floats]:
    """A variable's values where it has any, and those rows' weights."""
    values = study.values(name)
    known = ~np.isnan(values)
    return (values, study.weights) if known.all() else (values[known], study.weights[known])
