"""A model's coefficients times its design, for many worlds, without computing any column twice.

Equal values are one object, so `id` tells whether something has been computed already.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Floats, Ints
from medgraph.posterior.blocks import looked_up_factor
from medgraph.regression.model import Model
from medgraph.regression.terms.factor import Factor
from medgraph.regression.terms.product import multiplied
from medgraph.regression.terms.term import Basis, Term

FEWEST_COMPILED = 3  # simulated parents; with fewer, loading numba would take longer than it saves


class Memo:
    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], tuple[Floats, list[Floats]]] = {}

    def __call__(self, what: object, inputs: list[Floats], compute: Callable[[], Floats]) -> Floats:
        key = (what, *map(id, inputs))
        if key not in self._known:
            self._known[key] = compute(), inputs  # the inputs are held, so that their ids stay theirs
        return self._known[key][0]


class Placed(NamedTuple):
    """A term of a model."""

    parts: list[Basis]
    slot: slice
    parents: frozenset[str]  # the simulated variables in it


class Layout(NamedTuple):
    model: Model
    fixed: list[Placed]  # the terms of the baseline and the arm
    places: Ints  # their columns, and the intercept's
    wide: Factor | None  # one more of those, which has many levels and is looked up
    simulated: list[Placed]
    is_compiled: bool

    @classmethod
    def of(cls, model: Model, earlier: Sequence[Model], shared: dict[Hashable, Basis]) -> Layout:
        """Layouts with one `shared` use one object for equal parts, and so compute those columns once."""
        names = frozenset(each.name for each in earlier)

        def placed(term: Term) -> Placed:
            parts = [shared.setdefault(part.encoding, part) for part in term.parts]
            return Placed(parts, model.slots[term], names.intersection(term.variables))

        wide = looked_up_factor(model)
        wide = wide if wide and names.isdisjoint(wide.variables) else None
        fixed = [term for term in model.terms if term is not wide and names.isdisjoint(term.variables)]
        simulated = [placed(term) for term in model.terms if not names.isdisjoint(term.variables)]
        places = np.append(np.arange(model.family.has_intercept), model.places_of(fixed))
        n_parents = len({name for term in simulated for name in term.parents})
        return cls(model, [*map(placed, fixed)], places, wide, simulated, n_parents >= FEWEST_COMPILED)


class Predictor:
    """For one arm. `coefficients` are equations x draws x columns, and the `known` values are 1 x 1 x rows."""

    def __init__(
        self, layout: Layout, coefficients: Floats, known: Mapping[str, Floats], offset: Floats | float, memo: Memo
    ) -> None:
        self.layout, self.coefficients, self.known, self.memo = layout, np.ascontiguousarray(coefficients), known, memo
        self.ones = np.ones((1, *next(iter(known.values())).shape))
        columns = [self.ones] * layout.model.family.has_intercept
        columns += [self._columns(term.parts, {}) for term in layout.fixed]
        eta = coefficients[..., layout.places] @ np.concatenate(columns or [self.ones[:0]])[:, 0, 0]
        if wide := layout.wide:
            eta += wide.times(coefficients[..., layout.model.slots[wide]], known[wide.variable.name].ravel())
        if np.ndim(offset):
            eta += offset
        self.fixed = np.ascontiguousarray(eta)[:, None]
        self.last: tuple[Mapping[str, Floats], Floats] | None = None  # call's parents and result

    def __call__(self, parents: Mapping[str, Floats]) -> Floats:
        """Equations x nodes x draws x rows."""
        if self.layout.is_compiled:
            self.last = parents, self._in_place(parents)
            return self.last[1]
        return sum((self._value_of(term, parents) for term in self.layout.simulated), self.fixed)

    def _value_of(self, term: Placed, parents: Mapping[str, Floats]) -> Floats:
        coefficients, columns = self.coefficients[:, None, :, term.slot], self._columns(term.parts, parents)
        if len(columns) == 1:
            return coefficients * columns
        return (coefficients[..., None, :] @ columns.transpose(1, 2, 0, 3))[..., 0, :]

    def _in_place(self, parents: Mapping[str, Floats]) -> Floats:
        """A world often differs from the last in a few parents, whose terms are then swapped."""
        terms = self.layout.simulated
        if self.last is not None:
            before, eta = self.last
            moved = {name for name, values in parents.items() if values is not before[name]}
            changed = [term for term in terms if not moved.isdisjoint(term.parents)]
            if 2 * len(changed) < len(terms):
                return self._added(self._added(eta.copy(), changed, before, -1.0), changed, parents, 1.0)
        return self._added(self.fixed.copy(), terms, parents, 1.0)

    def _added(self, eta: Floats, terms: Sequence[Placed], parents: Mapping[str, Floats], sign: float) -> Floats:
        from medgraph.gformula.term_sums import add_term

        for parts, slot, _ in terms:
            left = self._columns(parts[:-1], parents) if len(parts) > 1 else self.ones
            add_term(eta, self.coefficients, slot.start, left, self._of_part(parts[-1], parents), sign)
        return eta

    def _columns(self, parts: Sequence[Basis], parents: Mapping[str, Floats]) -> Floats:
        return multiplied([self._of_part(part, parents) for part in parts])

    def _of_part(self, part: Basis, parents: Mapping[str, Floats]) -> Floats:
        name = part.variable.name
        values = parents[name] if name in parents else self.known[name]
        columns = self.memo(part, [values], lambda: np.ascontiguousarray(part.columns({name: values})))
        is_held = values.shape[-1] == 1  # at one value, where the kernel needs one for each row
        return columns * self.ones if is_held and self.layout.is_compiled else columns
