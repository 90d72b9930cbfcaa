"""A straight line in a number, or in the rank of an ordinal level."""

from medgraph.core.arrays import Floats
from medgraph.regression.terms.term import Basis


class Linear(Basis):
    def raw(self, values: Floats) -> Floats:
        return values[None]
