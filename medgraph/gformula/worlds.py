"""Counterfactual worlds: which treatment each variable responds to, and which variables share their noise."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple, cast

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.regression.model import Model, Specification

Path = tuple[int, ...]  # the places of the mediators that it passes on its way to the outcome


class World(NamedTuple):
    arm: float  # the treatment that the outcome and any confounders receive
    mediator_arms: tuple[float, ...] = ()  # the treatment that each mediator responds to
    natural: bool = False  # mediators keep their dependence on the confounders that the outcome meets
    apart: tuple[int, float] | None = None  # one mediator, drawn independently of the others under this treatment
    fixed: tuple[float, ...] = ()  # values that the mediators are held at
    path_arms: tuple[tuple[Path, float], ...] = ()  # the treatment on each path, where a mediator's paths differ


class Copy(Enum):
    """Independent copies of one participant, with the same baseline."""

    OWN = 0  # whose outcome is wanted
    DONOR = 1  # who supplies the mediators of an interventional effect
    APART = 2  # who supplies a single mediator


# One model's response under a treatment, for one copy of each participant, given the responses before it.
Draw = Callable[[Model, float, Copy, Mapping[str, Floats]], Floats]
# For measurement error: the parents to give a model under a treatment, from their values and their usual values.
Correct = Callable[[Model, float, Mapping[str, Floats], Mapping[str, Floats]], dict[str, Floats]]
Noise = tuple[str, Copy]


def outcome_parents(
    models: Specification, world: World, draw: Draw, correct: Correct | None = None
) -> dict[str, Floats]:
    """The values, in this world, of every response before the outcome, as the outcome's model is to be given them."""
    names = [model.name for model in models if model.role == "mediator"]
    if world.fixed:
        mediators = {name: np.full((1, 1, 1), value) for name, value in zip(names, world.fixed, strict=True)}
    elif world.path_arms:
        arms = dict(world.path_arms)
        mediators = {name: _along(models, (place,), arms, draw, correct) for place, name in enumerate(names)}
    else:
        mediators = _mediators(models, world.mediator_arms, Copy.OWN if world.natural else Copy.DONOR, draw, correct)
    if world.apart is not None:
        place, arm = world.apart
        columns = [model.family.variable.column for model in models if model.role == "mediator"]
        own = [other for other, column in enumerate(columns) if column == columns[place]]  # at each visit
        apart = _mediators(models, (arm,) * (own[-1] + 1), Copy.APART, draw)
        mediators |= {names[other]: apart[names[other]] for other in own}
    if correct is None:
        return _in_turn(models[:-1], world.arm, Copy.OWN, mediators, draw)
    usual = outcome_parents(models, _usual(world, len(names)), draw)
    parents = _in_turn(models[:-1], world.arm, Copy.OWN, mediators, _correcting(draw, correct, usual))
    return correct(models[-1], world.arm, parents, usual)


def _usual(world: World, n_mediators: int) -> World:
    """The world with the same noise in which everything responds to the outcome's treatment."""
    apart = None if world.apart is None else (world.apart[0], world.arm)
    return World(world.arm, (world.arm,) * n_mediators, world.natural or bool(world.fixed), apart)


def _correcting(draw: Draw, correct: Correct, usual: Mapping[str, Floats]) -> Draw:
    return lambda model, arm, copy, parents: draw(model, arm, copy, correct(model, arm, parents, usual))


def _mediators(
    models: Specification, arms: Sequence[float], copy: Copy, draw: Draw, correct: Correct | None = None
) -> dict[str, Floats]:
    """Each responds to its own treatment, as do the confounders on its way, and to the mediators before it."""
    drawn: dict[str, Floats] = {}
    places = [place for place, model in enumerate(models) if model.role == "mediator"]
    if len(set(arms)) == 1:
        values = _in_turn(models[: places[len(arms) - 1] + 1], arms[0], copy, {}, draw)
        return {models[place].name: values[models[place].name] for place in places[: len(arms)]}
    for place, arm in zip(places, arms, strict=False):
        name, own_draw = models[place].name, draw
        if correct is not None:
            own_draw = _correcting(draw, correct, _in_turn(models[:place], arm, copy, {}, draw))
        drawn[name] = _in_turn(models[: place + 1], arm, copy, drawn, own_draw)[name]
    return drawn


def _along(
    models: Specification, path: Path, arms: Mapping[Path, float], draw: Draw, correct: Correct | None
) -> Floats:
    """The first mediator of a path, as the rest of that path meets it."""
    *earlier, place = [place for place, model in enumerate(models) if model.role == "mediator"][: path[0] + 1]
    given = {models[at].name: _along(models, (rank, *path), arms, draw, correct) for rank, at in enumerate(earlier)}
    if correct is not None:
        draw = _correcting(draw, correct, _in_turn(models[:place], arms[path], Copy.DONOR, {}, draw))
    return _in_turn(models[: place + 1], arms[path], Copy.DONOR, given, draw)[models[place].name]


def _in_turn(
    models: Sequence[Model], arm: float, copy: Copy, given: Mapping[str, Floats], draw: Draw
) -> dict[str, Floats]:
    values: dict[str, Floats] = {}
    for model in models:
        values[model.name] = given[model.name] if model.name in given else draw(model, arm, copy, values)
    return values


def noise_of(model: Model, copy: Copy) -> Noise:
    """Which uniform number a draw uses. All worlds use the same ones, so simulation error cancels in contrasts.

    No world meets both the own and the donor's value of a mediator, so those two can share theirs as well.
    """
    return model.name, Copy.OWN if copy is Copy.DONOR and model.role == "mediator" else copy


def noises(models: Specification, worlds: Sequence[World]) -> list[Noise]:
    """All that these worlds use."""
    used: dict[Noise, None] = {}

    def record(model: Model, arm: float, copy: Copy, parents: Mapping[str, Floats]) -> Floats:
        used[noise_of(model, copy)] = None
        return np.zeros(0)

    for world in worlds:
        outcome_parents(models, world, record)
    return list(used)


@dataclass(frozen=True, eq=False)
class Step:
    """One response to be drawn. A parent is an earlier step, or a value that it is held at."""

    model: Model
    arm: float
    copy: Copy
    parents: Mapping[str, Step | Floats]


class Recipes:
    """`outcome_parents` as steps that are still to be drawn. Equal steps are one object, whichever world asks."""

    def __init__(self, has_one_copy: bool) -> None:
        self.has_one_copy = has_one_copy
        self._steps: dict[tuple[object, ...], Step] = {}

    def of(self, models: Specification, world: World) -> Mapping[str, Step | Floats]:
        return outcome_parents(models, world, cast(Draw, self._step))

    def _step(self, model: Model, arm: float, copy: Copy, parents: Mapping[str, Step | Floats]) -> Step:
        copy = Copy.OWN if self.has_one_copy else copy
        sources = (parent if isinstance(parent, Step) else parent.item() for parent in parents.values())
        return self._steps.setdefault((noise_of(model, copy), arm, *sources), Step(model, arm, copy, dict(parents)))
