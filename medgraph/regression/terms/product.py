"""An interaction: each column of one term times each column of another."""

from dataclasses import dataclass

from medgraph.core.arrays import Floats
from medgraph.regression.terms.term import Basis, Recipe, Term, Values


@dataclass(frozen=True, eq=False)
class Product(Term):
    first: Basis
    second: Basis

    @property
    def name(self) -> str:
        return f"{self.first.name}:{self.second.name}"

    @property
    def variables(self) -> tuple[str, ...]:
        return (*self.first.variables, *self.second.variables)

    @property
    def labels(self) -> list[str]:
        return [f"{one}:{other}" for one in self.first.labels for other in self.second.labels]

    def columns(self, values: Values) -> Floats:
        products = self.first.columns(values)[:, None] * self.second.columns(values)
        return products.reshape(-1, *products.shape[2:])

    def recipes(self) -> list[Recipe]:
        return [
            {(*left, *right): one[left] * other[right] for left in one for right in other}
            for one in self.first.recipes()
            for other in self.second.recipes()
        ]
