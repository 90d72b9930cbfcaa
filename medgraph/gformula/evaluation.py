"""The expected outcome in each world, for some rows and some draws: `plain.py` with two shortcuts.

A value or a part of a linear predictor that several worlds share is computed once. A lone mediator is summed or
integrated out, where its family can do so, instead of being simulated.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from medgraph.core.arrays import Floats, Ints
from medgraph.core.quasi_random import spread_sets
from medgraph.families.family import Measure
from medgraph.families.normal import Normal
from medgraph.gformula.measurement_error import Correction
from medgraph.gformula.predictor import Layout, Memo, Predictor
from medgraph.gformula.worlds import Copy, Noise, Recipes, Step, World, noise_of, noises, outcome_parents
from medgraph.regression.model import Model, Parameters, Specification
from medgraph.regression.terms.linear import Linear
from medgraph.regression.terms.term import Basis, Values


class Rows(NamedTuple):
    """What a row brings to every world."""

    values: Mapping[str, Floats]  # the baseline, and the exposures of counts
    dose: Floats  # its own treatment, which tells of a hidden confounder

    def take(self, chosen: Ints) -> Rows:
        return Rows({name: column[chosen] for name, column in self.values.items()}, self.dose[chosen])


class Draws(NamedTuple):
    parameters: Sequence[Parameters]
    # With a hidden confounder, by draw: its prevalence, the two coefficients of its log odds, its effect in each model.
    hidden: Floats | None = None
    corrections: Mapping[Model, Correction] = {}  # for measurement error

    def take(self, chosen: Ints) -> Draws:
        hidden = None if self.hidden is None else self.hidden[:, chosen]
        corrections = {model: own.take(chosen) for model, own in self.corrections.items()}
        return Draws([part.take(chosen) for part in self.parameters], hidden, corrections)

    def as_rows(self) -> Floats:
        """Every parameter, with a column a draw."""
        n_draws = self.parameters[0].aux.shape[2]
        parts = [own for part in self.parameters for own in (part.coefficients.swapaxes(1, 2), part.aux)]
        parts += [] if self.hidden is None else [self.hidden]
        return np.vstack([part.reshape(-1, n_draws) for part in parts])

    def with_mean(self) -> Draws:
        """These draws, and their mean as one more."""

        def extended(values: Floats, axis: int) -> Floats:
            return np.concatenate([values, values.mean(axis, keepdims=True)], axis)

        parameters = [Parameters(extended(part.coefficients, 1), extended(part.aux, 2)) for part in self.parameters]
        corrections = {model: own.with_mean() for model, own in self.corrections.items()}
        return Draws(parameters, None if self.hidden is None else extended(self.hidden, 1), corrections)


@dataclass(frozen=True, eq=False)
class Evaluator:
    models: Specification
    worlds: Sequence[World]
    treatment: str

    @cached_property
    def is_simulated(self) -> bool:
        return len(self.models) > 2 or not all(
            model.role == "mediator" and model.family.has_nodes for model in self.models[:-1]
        )

    @cached_property
    def is_additive(self) -> bool:
        """Whether the outcome's mean is a sum over the responses, of which no confounder follows a mediator.

        Then it rests on each response's own distribution alone, and a participant's copies need not be independent.
        """
        *before, outcome = self.models
        roles, responses = [model.role for model in before], {model.name for model in before}
        in_order = ["confounder"] * roles.count("confounder") + ["mediator"] * roles.count("mediator")
        is_sum = all(len(responses.intersection(term.variables)) < 2 for term in outcome.terms)
        return is_sum and isinstance(outcome.family, Normal) and roles == in_order

    @cached_property
    def is_linear(self) -> bool:
        """Whether the outcome's mean is linear in the errors before it, so that each can be taken at its mean."""
        responses = {model.name for model in self.models}
        simulated = [
            [part for part in term.parts if part.variable.name in responses]
            for model in self.models
            for term in model.terms
        ]
        is_straight = all(len(parts) < 2 and all(isinstance(part, Linear) for part in parts) for parts in simulated)
        return is_straight and all(isinstance(model.family, Normal) for model in self.models)

    def uniforms(self, n_sets: int, size: int, rng: np.random.Generator) -> Floats:
        """Noises x sets x rows, to simulate with."""
        if self.is_linear:
            return np.full((len(self.noises), n_sets, size), 0.5)
        return spread_sets(len(self.noises), n_sets, size, rng)

    @cached_property
    def measures(self) -> list[Measure]:
        return self.models[-1].family.measures

    @cached_property
    def visits(self) -> list[Any]:
        """The visit that each measure is of."""
        return [None] * len(self.measures)

    @cached_property
    def noises(self) -> list[Noise]:
        last_worlds = [worlds[-1] for worlds in self.worlds_by_history]
        return noises(self.histories[-1], last_worlds) if self.is_simulated else []

    @cached_property
    def histories(self) -> list[Specification]:
        """For each of the outcome's models, those of the responses before it and then itself."""
        return [self.models]

    @cached_property
    def worlds_by_history(self) -> list[list[World]]:
        """Worlds x histories."""
        return [[world] for world in self.worlds]

    @cached_property
    def recipes(self) -> dict[tuple[Model, World], Mapping[str, Step | Floats]]:
        """The parents of each of the outcome's models, in each world."""
        recipes = Recipes(has_one_copy=self.is_additive)
        return {
            (history[-1], world): recipes.of(history, world)
            for worlds in self.worlds_by_history
            for history, world in zip(self.histories, worlds, strict=True)
        }

    @cached_property
    def layouts(self) -> dict[Model, Layout]:
        shared: dict[Hashable, Basis] = {}
        return {model: Layout.of(model, self.models[:place], shared) for place, model in enumerate(self.models)}

    def means(
        self, draws: Draws, rows: Rows, resolution: int, uniforms: Floats, weights: Floats | None = None
    ) -> Floats:
        """Worlds x measures x draws x rows, or summed over the rows with `weights`, which broadcast to draws x rows.

        `uniforms` is noises x rows, or noises x teams x rows if the draws form equal teams that each have their own.
        """
        subgroups = self._subgroups(rows)
        if np.ptp(subgroups):
            return self._means_by_subgroup(subgroups, draws, rows, resolution, uniforms, weights)
        states: list[tuple[Floats | None, Floats, Floats]] = [(None, np.ones((1, 1)), uniforms)]
        if draws.hidden is not None:
            prevalence, intercept, slope = draws.hidden[:3, :, None]
            doses, dose_of_row = np.unique(rows.dose, return_inverse=True)
            chance = special.expit(intercept + slope * doses).take(dose_of_row, axis=1)
            strength = draws.hidden[3:, :, None]
            # Antithetic points in the second state, or the two would make the same simulation error.
            states = [
                (-prevalence * strength, 1 - chance, uniforms),
                ((1 - prevalence) * strength, chance, 1 - uniforms),
            ]
        parts = []
        for shifts, chance, points in states:
            block = self.block(draws, rows, points, shifts)
            if weights is None:
                parts.append(np.stack(list(block.means(resolution))) * chance)
            else:
                parts.append(np.stack(list(block.sums(resolution, chance * weights))))
        return sum(parts[1:], parts[0])

    def _subgroups(self, rows: Rows) -> Floats:
        """Of each row, where some model gives each subgroup its own shape. A block of rows takes one shape."""
        moderator = next((model.moderator for model in self.models if model.moderator), None)
        return np.zeros(1) if moderator is None else rows.values[moderator.name]

    def _means_by_subgroup(
        self, subgroups: Floats, draws: Draws, rows: Rows, resolution: int, uniforms: Floats, weights: Floats | None
    ) -> Floats:
        members = [np.flatnonzero(subgroups == code) for code in np.unique(subgroups)]
        parts = [
            self.means(
                draws,
                rows.take(own),
                resolution,
                uniforms[..., own] if len(uniforms) else uniforms,
                None if weights is None else weights[..., own],
            )
            for own in members
        ]
        if weights is None:
            return np.concatenate(parts, axis=-1)[..., np.argsort(np.concatenate(members))]
        return sum(parts[1:], parts[0])

    def block(self, draws: Draws, rows: Rows, uniforms: Floats, shifts: Floats | None) -> Block:
        return Block(self, draws, rows, uniforms, shifts)


class Block:
    """Values are nodes x draws x rows, and linear predictors have the equations before those."""

    def __init__(self, evaluator: Evaluator, draws: Draws, rows: Rows, uniforms: Floats, shifts: Floats | None) -> None:
        self.evaluator, self.models, self.rows, self.memo = evaluator, evaluator.models, rows, Memo()
        self.parameters = dict(zip(self.models, draws.parameters, strict=True))
        self.uniforms = dict(zip(evaluator.noises, uniforms, strict=True))
        self.shifts = {} if shifts is None else dict(zip(self.models, shifts, strict=True))
        self.predictors: dict[tuple[Model, float], Predictor] = {}
        self.drawn: dict[Step, Floats] = {}
        self.baseline = {name: column[None, None] for name, column in rows.values.items()}
        self.corrections, self.n_draws = draws.corrections, draws.parameters[0].aux.shape[2]

    def aux(self, model: Model, arm: float) -> Floats:
        subgroup = int(self.rows.values[model.moderator.name][0]) if model.moderator else 0
        return self.parameters[model].aux[model.stratum_of(arm, subgroup), :, None, :, None]

    def known(self, arm: float) -> dict[str, Floats]:
        """The values that need no simulating."""
        treatment = self.memo(("arm", arm), [], lambda: np.full((1, 1, len(self.rows.dose)), arm))
        return {**self.baseline, self.evaluator.treatment: treatment}

    def eta(self, model: Model, arm: float, parents: Mapping[str, Floats]) -> Floats:
        if (model, arm) not in self.predictors:
            offset: Floats | float = model.family.shift_in_eta(self.shifts[model]) if self.shifts else 0.0
            if model.role != "outcome" and model.family.variable.exposure:
                offset = offset + model.family.offset(self.rows.values[model.family.variable.exposure])
            layout, coefficients = self.evaluator.layouts[model], self.parameters[model].coefficients
            self.predictors[model, arm] = Predictor(layout, coefficients, self.known(arm), offset, self.memo)
        return self.predictors[model, arm](parents)

    def error(self, model: Model, noise: Noise) -> Floats:
        """Draws x rows, or by row alone where all the draws share them."""

        def errors() -> Floats:
            by_team, n_draws = np.atleast_2d(model.family.error(self.uniforms[noise])), self.n_draws
            return by_team if len(by_team) == 1 else by_team.repeat(n_draws // len(by_team), axis=0)

        return self.memo(noise, [], errors)

    def draw(self, model: Model, arm: float, copy: Copy, parents: Mapping[str, Floats]) -> Floats:
        noise = noise_of(model, copy)

        def drawn() -> Floats:
            return model.family.drawn(self.eta(model, arm, parents), self.aux(model, arm), self.error(model, noise))

        return self.memo((noise, arm), list(parents.values()), drawn)

    def correct(self, model: Model, arm: float, parents: Values, usual: Values) -> dict[str, Floats]:
        if model not in self.corrections or all(parents[name] is usual[name] for name in parents):
            return dict(parents)
        return self.corrections[model].applied(arm, self.known(arm), parents, usual)

    def parents(self, history: Specification, world: World) -> dict[str, Floats]:
        if self.corrections:
            return outcome_parents(history, world, self.draw, self.correct)
        return self._values(self.evaluator.recipes[history[-1], world])

    def _values(self, recipe: Mapping[str, Step | Floats]) -> dict[str, Floats]:
        for step in recipe.values():
            if isinstance(step, Step) and step not in self.drawn:
                self.drawn[step] = self.draw(step.model, step.arm, step.copy, self._values(step.parents))
        return {name: self.drawn[step] if isinstance(step, Step) else step for name, step in recipe.items()}

    def outcome(self, arm: float, parents: Mapping[str, Floats]) -> Floats:
        model = self.models[-1]
        return model.family.expected(self.eta(model, arm, parents), self.aux(model, arm))

    def sums(self, resolution: int, weights: Floats) -> Iterator[Floats]:
        """Measures x draws, for each world."""
        if not self.evaluator.is_simulated:
            yield from (np.vecdot(means, weights) for means in self.means(resolution))
            return
        model = self.models[-1]
        for world in self.evaluator.worlds:
            eta = self.eta(model, world.arm, self.parents(self.models, world))
            yield model.family.expected_sum(eta[:, 0], self.aux(model, world.arm)[:, 0, :, 0], weights)

    def means(self, resolution: int) -> Iterator[Floats]:
        """Measures x draws x rows, for each world."""
        mediator, family = self.models[0], self.models[0].family
        nodes: dict[float, tuple[Floats, Floats]] = {}
        outcomes: dict[tuple[float, float | None], Floats] = {}

        def nodes_in(arm: float) -> tuple[Floats, Floats]:
            if arm not in nodes:
                nodes[arm] = family.nodes(self.eta(mediator, arm, {})[:, 0], self.aux(mediator, arm)[:, 0], resolution)
            return nodes[arm]

        def at_nodes(model: Model, arm: float, copy: Copy, parents: Values) -> Floats:
            return nodes_in(arm)[0]

        for world in self.evaluator.worlds:
            if self.evaluator.is_simulated or not (world.mediator_arms or self.corrections):
                yield self.outcome(world.arm, self.parents(self.models, world))[:, 0]
                continue
            if self.corrections:  # a normal mediator's nodes have the same probabilities in every arm
                parents = outcome_parents(self.models, world, at_nodes, self.correct)
                yield np.einsum("msdr,sdr->mdr", self.outcome(world.arm, parents), nodes_in(world.arm)[1])
                continue
            (arm,) = world.mediator_arms
            values, probabilities = nodes_in(arm)
            key = (world.arm, None if family.is_discrete else arm)  # discrete nodes are the same in every arm
            if key not in outcomes:
                outcomes[key] = self.outcome(world.arm, {mediator.name: values})
            yield np.einsum("msdr,sdr->mdr", outcomes[key], probabilities)
