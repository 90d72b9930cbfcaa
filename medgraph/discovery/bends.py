"""Curves of one column that need no knots."""

from dataclasses import dataclass

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.regression.terms.log import Log
from medgraph.regression.terms.term import Basis, present
from medgraph.study.study import Study

LONG_TAIL = 1.0  # skewness


@dataclass(frozen=True, eq=False)
class Bend(Basis):
    """A parabola with straight tails."""

    line: Basis

    def raw(self, values: Floats) -> Floats:
        bent = np.sqrt(1 + np.square(self.line.columns({self.variable.name: values})))
        return bent - np.nanmean(bent)


@dataclass(frozen=True, eq=False)
class Square(Basis):
    line: Basis

    @property
    def name(self) -> str:
        return f"square({self.variable.name})"

    def raw(self, values: Floats) -> Floats:
        return np.square(self.line.columns({self.variable.name: values}))


def screening_curve(study: Study, line: Basis) -> Basis:
    """What stands in for a spline while many candidates are screened."""
    name = line.variable.name
    if present(study, name)[0].min() > 0 and _skewness(study, line) > LONG_TAIL:
        return Log.of(study, name)
    return Bend(line.variable, np.zeros(1), np.ones(1), line)


def tail_curve(study: Study, line: Basis) -> Basis | None:
    """A natural spline is straight beyond its last knot, where a skewed covariate has its most telling rows."""
    if abs(_skewness(study, line)) <= LONG_TAIL:
        return None
    return Square(line.variable, np.zeros(0), np.zeros(0), line).standardised_on(study)


def _skewness(study: Study, line: Basis) -> float:
    values, weights = present(study, line.variable.name)
    scores = line.columns({line.variable.name: values})[0]
    return float(scores * scores * scores @ weights / weights.sum())
