"""A model's coefficients times its design, for many worlds, without computing any part twice.

Equal simulated values are one object, so `id` tells whether something has been computed already.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Floats, Ints
from medgraph.regression.design import design
from medgraph.regression.model import Model
from medgraph.regression.terms.product import multiplied
from medgraph.regression.terms.term import Basis, Term


class Memo:
    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], tuple[Floats, list[Floats]]] = {}

    def __call__(self, what: object, inputs: list[Floats], compute: Callable[[], Floats]) -> Floats:
        key = (what, *map(id, inputs))
        if key not in self._known:
            self._known[key] = compute(), inputs  # the inputs are held, so that their ids stay theirs
        return self._known[key][0]


class Stage(NamedTuple):
    """The terms that can be added once one parent's value is known."""

    n_levels: int
    tabled: list[Term]  # of the parent's level and the arm alone, so that their sum can be looked up
    places: Ints  # their columns
    others: list[Term]


class Layout(NamedTuple):
    """A model's terms, sorted by the last of their variables to be simulated."""

    model: Model
    treatment: str
    fixed: list[Term]  # of the baseline and the arm
    places: Ints  # their columns, and the intercept's
    stages: dict[str, Stage]

    @classmethod
    def of(cls, model: Model, earlier: Sequence[Model], treatment: str) -> "Layout":
        left, stages = list(model.terms), {}
        for parent in reversed(earlier):
            own = [term for term in left if parent.name in term.variables]
            left = [term for term in left if term not in own]
            n_levels = len(parent.family.variable.levels)
            tabled = [term for term in own if n_levels and set(term.variables) <= {parent.name, treatment}]
            others = [term for term in own if term not in tabled]
            stages[parent.name] = Stage(n_levels, tabled, model.places_of(tabled), others)
        places = model.places_of(left)
        return cls(model, treatment, left, np.append(0, places) if model.family.has_intercept else places, stages)


class Predictor:
    """For one arm. `coefficients` are equations x draws x columns, and the `known` values are by row."""

    def __init__(
        self, layout: Layout, coefficients: Floats, known: Mapping[str, Floats], offset: Floats | float, memo: Memo
    ) -> None:
        self.layout, self.coefficients, self.memo = layout, coefficients, memo
        eta = coefficients[..., layout.places] @ design(layout.fixed, known, layout.model.family.has_intercept)
        if np.ndim(offset):
            eta += offset
        self.known = {name: column[None, None] for name, column in known.items()}
        self.known[layout.treatment] = self.known[layout.treatment][..., :1]
        # Worlds often share their first parents, so the last call's partial sums are kept, each with its parent.
        self.sums: list[tuple[Floats | None, Floats]] = [(None, eta[:, None])]

    def __call__(self, parents: Mapping[str, Floats]) -> Floats:
        """Equations x nodes x draws x rows."""
        values = {**self.known, **parents}
        for depth, (name, parent) in enumerate(parents.items(), 1):
            if depth < len(self.sums) and self.sums[depth][0] is parent:
                continue
            stage, eta = self.layout.stages[name], self.sums[depth - 1][1]
            if stage.tabled:
                eta = _plus(self._looked_up(name, stage, parent), eta)
            for term in stage.others:
                eta = _plus(self._multiplied(term, values), eta)
            self.sums[depth:] = [(parent, eta)]
        return self.sums[-1][1]

    def _looked_up(self, name: str, stage: Stage, parent: Floats) -> Floats:
        equations, n_draws, _ = self.coefficients.shape
        arm = self.known[self.layout.treatment]

        def table() -> Floats:
            levels = {name: np.arange(stage.n_levels, dtype=float), self.layout.treatment: arm.ravel()}
            return (self.coefficients[..., stage.places] @ design(stage.tabled, levels)).reshape(equations, -1)

        def cells() -> Ints:
            return parent.astype(np.intp) + stage.n_levels * np.arange(n_draws)[:, None]

        return self.memo(("table", name), [arm], table).take(self.memo("cells", [parent], cells), axis=1, mode="wrap")

    def _columns(self, part: Basis, values: Mapping[str, Floats]) -> Floats:
        return self.memo(part, [values[part.variable.name]], lambda: part.columns(values))

    def _multiplied(self, term: Term, values: Mapping[str, Floats]) -> Floats:
        coefficients = self.coefficients[:, None, :, self.layout.model.slots[term]]
        columns = multiplied([self._columns(part, values) for part in term.parts])
        if len(columns) == 1:
            return coefficients * columns
        return (coefficients[..., None, :] @ columns.transpose(1, 2, 0, 3))[..., 0, :]


def _plus(fresh: Floats, other: Floats) -> Floats:
    """Their sum, in the first array where it fits."""
    fits = all(own >= size for own, size in zip(fresh.shape, other.shape, strict=True))
    return np.add(fresh, other, out=fresh if fits else None)
