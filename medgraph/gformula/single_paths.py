"""The single paths of a chain of mediators, and which worlds of them the data identify.

To part the paths that leave a mediator, a world gives it one treatment on one path and another on the next. The outcome
may then depend on how its two values go together, which no data show (the recanting witness of Avin, Shpitser and
Pearl, 2005). It does not where the outcome's mean is a sum of parts that each meet only one of those values.
"""

from collections.abc import Hashable, Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

from medgraph.families.normal import Normal
from medgraph.gformula.worlds import Copy, Noise, Path, World, noise_of, outcome_parents
from medgraph.regression.model import Model, Specification
from medgraph.regression.terms.linear import Linear

LONGEST_CHAIN = 3
ARROW = " > "


def paths_from(first: int, n_mediators: int) -> list[Path]:
    """Those that enter the chain at this mediator, the shortest first."""
    later = range(first + 1, n_mediators)
    return [(first, *rest) for size in range(len(later) + 1) for rest in combinations(later, size)]


def all_paths(n_mediators: int) -> list[Path]:
    return [path for first in range(n_mediators) for path in paths_from(first, n_mediators)]


def switched_along(n_mediators: int, arm: float, other: float, upto: int) -> World:
    """The first `upto` paths carry the other treatment. Where that parts no mediator's paths, it is a world of sie."""
    arms = {path: other if place < upto else arm for place, path in enumerate(all_paths(n_mediators))}
    by_mediator = tuple(arms[first,] for first in range(n_mediators))
    if all(own == by_mediator[path[0]] for path, own in arms.items()):
        return World(arm, by_mediator)
    return World(arm, by_mediator, path_arms=tuple(arms.items()))


# One response's error under one treatment and one history, and a function of some such errors.
Part = frozenset[tuple[Noise, Hashable]]


class Formula(NamedTuple):
    """A response in a world, as a sum of parts."""

    history: Hashable
    parts: frozenset[Part]


def is_identified(models: Specification, world: World) -> bool:
    """Whether no part of the outcome's mean meets two values of one response."""
    if not world.path_arms:
        return True
    draw: Any = _formula  # in the place of numbers
    outcome = draw(models[-1], world.arm, Copy.OWN, outcome_parents(models, world, draw))
    return all(len({noise for noise, _ in part}) == len(part) for part in outcome.parts)


def _formula(model: Model, arm: float, copy: Copy, parents: Mapping[str, Formula]) -> Formula:
    history = arm, tuple(parents[name].history for name in model.predictors if name in parents)
    parts = {frozenset([(noise_of(model, copy), history)]), *_parts_of_terms(model, parents)}
    return Formula(history, frozenset(parts if isinstance(model.family, Normal) else [frozenset().union(*parts)]))


def _parts_of_terms(model: Model, parents: Mapping[str, Formula]) -> Iterator[Part]:
    """A line in one response keeps that response's parts apart. A curve, or a product of two, joins them."""
    for term in model.terms:
        simulated = [basis for basis in term.parts if basis.variable.name in parents]
        parts = [part for basis in simulated for part in parents[basis.variable.name].parts]
        if len(simulated) == 1 and isinstance(simulated[0], Linear):
            yield from parts
        else:
            yield frozenset().union(*parts)
