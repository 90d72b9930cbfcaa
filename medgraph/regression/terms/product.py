"""An interaction: each column of one term times each column of another."""

from collections.abc import Sequence
from dataclasses import dataclass

from medgraph.core.arrays import Floats
from medgraph.regression.terms.term import Basis, Recipe, Term, Values


@dataclass(frozen=True, eq=False)
class Product(Term):
    first: Term
    second: Basis
    # Reported as the product of departures from the means, so that each part's own coefficient stays its average slope.
    is_centred: bool = False

    @property
    def name(self) -> str:
        return f"{self.first.name}:{self.second.name}"

    @property
    def parts(self) -> tuple[Basis, ...]:
        return *self.first.parts, self.second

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
            return [
                {labels: share for labels, share in recipe.items() if len(labels) == len(self.parts)}
                for recipe in recipes
            ]
        return recipes


def multiplied(parts: Sequence[Floats]) -> Floats:
    """A term's columns from those of its parts."""
    columns = parts[0]
    for part in parts[1:]:
        products = columns[:, None] * part
        columns = products.reshape(-1, *products.shape[2:])
    return columns
