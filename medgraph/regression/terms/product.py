"""An interaction: each column of one term times each column of another."""

from collections.abc import Sequence
from dataclasses import dataclass

from medgraph.core.arrays import Floats
from medgraph.regression.terms.term import Basis, Recipe, Term, Values


@dataclass(frozen=True, eq=False)
class Product(Term):
    first: Basis
    second: Basis
    # Reported as the product of departures from the means, so that each part's own coefficient stays its average slope.
    is_centred: bool = False

    @property
    def name(self) -> str:
        return f"{self.first.name}:{self.second.name}"

    @property
    def parts(self) -> tuple[Basis, ...]:
        return self.first, self.second

    @property
    def labels(self) -> list[str]:
        return [f"{one}:{other}" for one in self.first.labels for other in self.second.labels]

    def columns(self, values: Values) -> Floats:
        return multiplied([part.columns(values) for part in self.parts])

    def recipes(self) -> list[Recipe]:
        recipes = [
            {(*left, *right): one[left] * other[right] for left in one for right in other}
            for one in self.first.recipes()
            for other in self.second.recipes()
        ]
        if self.is_centred:
            return [{labels: share for labels, share in recipe.items() if len(labels) == 2} for recipe in recipes]
        return recipes


def multiplied(parts: Sequence[Floats]) -> Floats:
    """A term's columns from those of its one or two parts."""
    if len(parts) == 1:
        return parts[0]
    products = parts[0][:, None] * parts[1]
    return products.reshape(-1, *products.shape[2:])
