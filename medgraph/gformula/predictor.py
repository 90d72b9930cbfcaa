"""A model's coefficients times its design, for many worlds, without computing any part twice.

Equal simulated values are one object, so `id` tells whether something has been computed already.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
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
    parents: list[str]  # the simulated variables in any of them
    tables: dict[float, Floats]  # by arm, once it is asked for: the tabled columns at each level


class Layout(NamedTuple):
    """A model's terms, sorted by the last of their variables to be simulated."""

    model: Model
    treatment: str
    fixed: list[Term]  # of the baseline and the arm
    places: Ints  # their columns, and the intercept's
    stages: dict[str, Stage]

    @classmethod
    def of(cls, model: Model, earlier: Sequence[Model], treatment: str) -> Layout:
        left, stages = list(model.terms), {}
        for parent in reversed(earlier):
            own = [term for term in left if parent.name in term.variables]
            left = [term for term in left if term not in own]
            n_levels = len(parent.family.variable.levels)
            tabled = [term for term in own if n_levels and set(term.variables) <= {parent.name, treatment}]
            others = [term for term in own if term not in tabled]
            used = [each.name for each in earlier if any(each.name in term.variables for term in own)]
            if own:
                stages[parent.name] = Stage(n_levels, tabled, model.places_of(tabled), others, used, {})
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
        self.arm = self.known[layout.treatment].item()
        self.fixed = eta[:, None]
        self.last: tuple[Mapping[str, Floats], Floats] | None = None  # call's parents and result

    def __call__(self, parents: Mapping[str, Floats]) -> Floats:
        """Equations x nodes x draws x rows."""
        stages = self.layout.stages
        if self.last is not None:  # a world often differs from the last in a few parents, whose parts are swapped
            before, eta = self.last
            moved = {name for name, values in parents.items() if values is not before[name]}
            changed = [name for name, stage in stages.items() if not moved.isdisjoint(stage.parents)]
            if 2 * len(changed) < len(stages):
                for name in changed:
                    eta = _plus(self._part(name, parents) - self._part(name, before), eta)
                self.last = parents, eta
                return eta
        eta = self.fixed
        for name in stages:
            part = self._part(name, parents)
            eta = eta + part if eta is self.fixed else _plus(eta, part)
        self.last = parents, eta
        return eta

    def _part(self, name: str, parents: Mapping[str, Floats]) -> Floats:
        """The sum of one stage's terms. An outcome meets the same values in many worlds, so its parts are kept."""
        stage = self.layout.stages[name]

        def part() -> Floats:
            pieces = [self._looked_up(name, stage, parents[name])] if stage.tabled else []
            return reduce(_plus, pieces + [self._multiplied(term, parents) for term in stage.others])

        if self.layout.model.role != "outcome":
            return part()
        return self.memo((self.layout.model, self.arm, name), [parents[each] for each in stage.parents], part)

    def _looked_up(self, name: str, stage: Stage, parent: Floats) -> Floats:
        equations, n_draws, _ = self.coefficients.shape

        def table() -> Floats:
            if self.arm not in stage.tables:
                levels = {name: np.arange(stage.n_levels, dtype=float), self.layout.treatment: np.full(1, self.arm)}
                stage.tables[self.arm] = design(stage.tabled, levels)
            return (self.coefficients[..., stage.places] @ stage.tables[self.arm]).reshape(equations, -1)

        def cells() -> Ints:
            return parent.astype(np.intp) + stage.n_levels * np.arange(n_draws)[:, None]

        by_level = self.memo(("table", self.layout.model, self.arm, name), [], table)
        return by_level.take(self.memo("cells", [parent], cells), axis=1, mode="wrap")

    def _columns(self, part: Basis, parents: Mapping[str, Floats]) -> Floats:
        name = part.variable.name
        values = parents[name] if name in parents else self.known[name]
        return self.memo(part, [values], lambda: part.columns({name: values}))

    def _multiplied(self, term: Term, parents: Mapping[str, Floats]) -> Floats:
        coefficients = self.coefficients[:, None, :, self.layout.model.slots[term]]
        columns = multiplied([self._columns(part, parents) for part in term.parts])
        if len(columns) == 1:
            return coefficients * columns
        return (coefficients[..., None, :] @ columns.transpose(1, 2, 0, 3))[..., 0, :]


def _plus(fresh: Floats, other: Floats) -> Floats:
    """Their sum, in the first array where it fits."""
    fits = fresh.shape == other.shape or all(map(int.__ge__, fresh.shape, other.shape, strict=True))
    return np.add(fresh, other, out=fresh if fits else None)
