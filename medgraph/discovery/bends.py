"""Curves of one column that need no knots."""

from dataclasses import dataclass

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.regression.candidates import LONG_TAIL
from medgraph.regression.terms.log import Log
from medgraph.regression.terms.square import Square
from medgraph.regression.terms.term import Basis, present
from medgraph.study.study import Study


@dataclass(frozen=True, eq=False)
class Bend(Basis):
    """A parabola with straight tails."""

    line: Basis

    def raw(self, values: Floats) -> Floats:
        bent = np.sqrt(1 + np.square(self.line.columns({self.variable.name: values})))
        return bent - np.nanmean(bent)


def screening_curve(study: Study, line: Basis) -> Basis:
    """What stands in for a spline while many candidates are screened."""
    name = line.variable.name
    if present(study, name)[0].min() > 0 and Square.of(study, name).skewness > LONG_TAIL:
        return Log.of(study, name)
    return Bend(line.variable, np.zeros(1), np.ones(1), line)
