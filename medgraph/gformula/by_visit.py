"""The mediational g-formula (VanderWeele and Tchetgen Tchetgen, 2017): the outcome's mean at every visit.

A mediator is its whole history, which a donor supplies. Earlier outcomes respond to that history, and so are
confounders of what follows. With survival, each measurement is drawn as among those still at risk, and each interval's
risk counts by the chance of reaching it (Lin, Young, Logan and VanderWeele, 2017).
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.families.family import Measure
from medgraph.gformula.estimands import Plan, plan_effects
from medgraph.gformula.evaluation import Block, Draws, Evaluator, Rows
from medgraph.gformula.worlds import Copy, World, noise_of
from medgraph.regression.model import Model, Specification
from medgraph.study.study import Study
from medgraph.study.variables import Variable


def plan_by_visit(study: Study, models: Specification, fixed: tuple[float, ...]) -> Plan:
    """Over the visits each mediator can move the others, so a declared order gives no effects in sequence."""
    confounders = tuple(model.name for model in _simulated(models[:-1]) if model.role != "mediator")
    return plan_effects(replace(study, roles=replace(study.roles, order=(), confounders=confounders)), fixed, models)


def _simulated(models: Sequence[Model]) -> Specification:
    return tuple(model for model in models if model.family.variable.type != "survival")


@dataclass(frozen=True, eq=False)
class VisitEvaluator(Evaluator):
    """Its measures are the outcome's at one visit after another."""

    study: Study

    @cached_property
    def is_simulated(self) -> bool:
        return True

    @cached_property
    def histories(self) -> list[Specification]:
        models = self.models
        return [(*_simulated(models[:place]), model) for place, model in enumerate(models) if model.role == "outcome"]

    @cached_property
    def measures(self) -> list[Measure]:
        return [measure for *_, outcome in self.histories for measure in outcome.family.measures]

    @cached_property
    def visits(self) -> list[Any]:
        return [self._visit_of(outcome) for *_, outcome in self.histories for _ in outcome.family.measures]

    def _visit_of(self, outcome: Model) -> Any:
        """For survival, the time at which the interval ends."""
        family: Any = outcome.family
        if family.variable.type == "survival":
            return float(f"{family.variable.interval[0] + family.horizon:.12g}")
        return self.study.visits[family.variable.visit]

    @cached_property
    def worlds_by_history(self) -> list[list[World]]:
        return [[self._by_measurement(world, history) for history in self.histories] for world in self.worlds]

    def _by_measurement(self, world: World, history: Specification) -> World:
        """The plan's world speaks of whole mediators, and this one of each of their measurements."""
        columns = self.study.roles.candidates
        measured = [model.family.variable for model in history if model.role == "mediator"]
        owners = [columns.index(variable.column) for variable in measured]
        if world.fixed:
            values = (self._held(each, world.fixed[owner]) for each, owner in zip(measured, owners, strict=True))
            return world._replace(fixed=tuple(values))
        apart = world.apart
        return world._replace(
            mediator_arms=tuple(world.mediator_arms[owner] for owner in owners),
            apart=(owners.index(apart[0]), apart[1]) if apart and apart[0] in owners else None,
        )

    def _held(self, variable: Variable, value: float) -> float:
        """A level's code can differ between visits, where one of them lacks a level."""
        if not variable.levels or not value:
            return value
        return float(variable.code_of(self.study.variables[variable.column].levels[int(value)], "mediator_value"))

    def block(self, draws: Draws, rows: Rows, uniforms: Floats, shifts: Floats | None) -> Block:
        return _VisitBlock(self, draws, rows, uniforms, shifts)


class _VisitBlock(Block):
    evaluator: VisitEvaluator

    def eta(self, model: Model, arm: float, parents: Mapping[str, Floats]) -> Floats:
        """An outcome's serves both its mean and its draw."""
        compute = super().eta
        if model.role != "outcome":
            return compute(model, arm, parents)
        return self.memo(("eta", model, arm), list(parents.values()), lambda: compute(model, arm, parents))

    def draw(self, model: Model, arm: float, copy: Copy, parents: Mapping[str, Floats]) -> Floats:
        """An outcome's mean is for one unit of exposure, but its value is drawn at the row's own."""
        exposure, noise = model.family.variable.exposure, noise_of(model, copy)
        if model.role != "outcome" or exposure is None:
            return super().draw(model, arm, copy, parents)

        def drawn() -> Floats:
            eta = self.eta(model, arm, parents) + model.family.offset(self.rows.values[exposure])
            return model.family.drawn(eta, self.aux(model, arm), self.error(model, noise))

        return self.memo((noise, arm), list(parents.values()), drawn)

    def _expected(self, history: Specification, world: World) -> Floats:
        parents, outcome = self.parents(history, world), history[-1]
        return outcome.family.expected(self.eta(outcome, world.arm, parents), self.aux(outcome, world.arm))[:, 0]

    def means(self, resolution: int) -> Iterator[Floats]:
        histories = self.evaluator.histories
        for worlds in self.evaluator.worlds_by_history:
            means = [self._expected(*pair) for pair in zip(histories, worlds, strict=True)]
            if self.models[-1].family.variable.type == "survival":
                means = list(_from_the_start([history[-1].family for history in histories], means))
            yield np.concatenate(means)

    def sums(self, resolution: int, weights: Floats) -> Iterator[Floats]:
        return (np.vecdot(means, weights) for means in self.means(resolution))


def _from_the_start(families: Sequence[Any], within: Sequence[Floats]) -> Iterator[Floats]:
    """The restricted mean and the risk up to each interval's end, from those within it among people who reach it."""
    alive, lived, reached = np.ones(1), np.zeros(1), 0.0
    for family, (own_time, own_risk) in zip(families, within, strict=True):
        start = family.variable.interval[0]
        lived = lived + alive * (start - reached + own_time)  # a stretch with no event has no model
        alive, reached = alive * (1 - own_risk), start + family.horizon
        yield np.stack([lived, 1 - alive])
