"""The expected outcome in each counterfactual world, for some rows and some draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from medgraph.arrays import Floats, Ints
from medgraph.gformula.estimands import World
from medgraph.gformula.model import Model, Parameters
from medgraph.study.terms import Term

# Independent copies of the chain: the confounders' own, the mediators', and that of a mediator drawn apart.
STREAMS = 3


class Rows(NamedTuple):
    """What a row brings to every world."""

    baseline: Floats  # columns x rows
    offsets: Floats  # modelled variables before the outcome x rows
    dose: Floats  # its own treatment, which tells of the hidden confounder

    def take(self, chosen: Ints) -> "Rows":
        return Rows(self.baseline[:, chosen], self.offsets[:, chosen], self.dose[chosen])


class Draws(NamedTuple):
    parameters: Sequence[Parameters]
    # With a hidden confounder, by draw: its prevalence, the two coefficients of its log odds, its effect in each model.
    hidden: Floats | None = None

    def take(self, chosen: Ints) -> "Draws":
        parameters = [Parameters(part.coefficients[:, chosen], part.aux[:, chosen]) for part in self.parameters]
        return Draws(parameters, None if self.hidden is None else self.hidden[:, chosen])

    def with_mean(self) -> "Draws":
        """These draws, and their mean as one more."""

        def extended(values: Floats) -> Floats:
            return np.concatenate([values, values.mean(axis=1, keepdims=True)], axis=1)

        parameters = [Parameters(*map(extended, part)) for part in self.parameters]
        return Draws(parameters, None if self.hidden is None else extended(self.hidden))


@dataclass(frozen=True, eq=False)
class Chain:
    """The models in their order: confounders, mediators, outcome."""

    models: Sequence[Model]
    n_confounders: int
    worlds: Sequence[World]

    @property
    def is_simulated(self) -> bool:
        """One mediator is summed or integrated out. More variables are integrated by quasi-Monte Carlo."""
        return len(self.models) > 2 or self.n_confounders > 0

    @property
    def n_dimensions(self) -> int:
        return STREAMS * (len(self.models) - 1) * self.is_simulated

    def means(self, draws: Draws, rows: Rows, resolution: int, shares: Floats) -> Floats:
        """Worlds x measures x draws x rows. `shares` holds a point of the unit cube for each row, if simulated."""
        if draws.hidden is None:
            return _Evaluation(self, draws, rows, shares, None).means(resolution)
        prevalence, intercept, slope = draws.hidden[:3, :, None]
        strength = draws.hidden[3:, :, None]
        without, with_it = (
            _Evaluation(self, draws, rows, shares, strength * (state - prevalence)).means(resolution)
            for state in (0, 1)
        )
        return without + special.expit(intercept + slope * rows.dose) * (with_it - without)


class _Evaluation:
    """Linear predictors are equations x nodes x draws x rows; values leave out the first axis."""

    def __init__(self, chain: Chain, draws: Draws, rows: Rows, shares: Floats, shifts: Floats | None) -> None:
        self.chain, self.draws, self.shares = chain, draws, shares
        self.drawn: dict[tuple[int, int, tuple[float, ...]], Floats] = {}
        self.contributions: dict[tuple[int, int, float | None, int], tuple[Floats, Floats]] = {}
        self.bases = []
        for place, (model, (coefficients, _)) in enumerate(zip(chain.models, draws.parameters, strict=True)):
            first = int(model.family.has_intercept)
            base = coefficients[..., first : first + len(rows.baseline)] @ rows.baseline
            if first:
                base += coefficients[..., :1]
            if place < len(rows.offsets):
                base += rows.offsets[place]
            self.bases.append((base if shifts is None else base + shifts[place])[:, None])

    def aux(self, place: int) -> Floats:
        return self.draws.parameters[place].aux[:, None, :, None]

    def eta(self, place: int, arm: float, parents: Sequence[Floats]) -> Floats:
        model, coefficients = self.chain.models[place], self.draws.parameters[place].coefficients
        arm_columns = model.treatment.columns(np.array(arm))
        moved = coefficients[..., model.slots[model.treatment.variable.name, False]] @ arm_columns
        eta = self.bases[place] + moved[:, None, :, None]
        for index, (term, values) in enumerate(zip(model.parents, parents, strict=True)):
            crossed = model.slots.get((term.variable.name, True))
            key = (place, index, arm if crossed else None, id(values))
            if key not in self.contributions:
                slopes = coefficients[..., model.slots[term.variable.name, False]]
                if crossed:
                    slopes = slopes + arm_columns @ coefficients[..., crossed].reshape(
                        *slopes.shape[:2], len(arm_columns), -1
                    )
                # The values are kept with their contribution, so that their id stays theirs.
                self.contributions[key] = values, _contribution(term, slopes, values)
            eta = eta + self.contributions[key][1]
        return eta

    def value(self, place: int, stream: int, arms: tuple[float, ...]) -> Floats:
        """A simulated variable. `arms` gives the treatment of each variable up to it; its confounders share its own."""
        key = (place, stream, arms)
        if key not in self.drawn:
            own = arms[-1]
            parents = [
                self.value(
                    earlier,
                    stream,
                    (own,) * (earlier + 1) if earlier < self.chain.n_confounders else arms[: earlier + 1],
                )
                for earlier in range(place)
            ]
            share = self.shares[place + stream * (len(self.chain.models) - 1)]
            self.drawn[key] = self.chain.models[place].family.quantile(
                self.eta(place, own, parents), self.aux(place), share
            )
        return self.drawn[key]

    def outcome(self, arm: float, parents: Sequence[Floats]) -> Floats:
        last = len(self.chain.models) - 1
        return self.chain.models[last].family.expected(self.eta(last, arm, parents), self.aux(last))

    def means(self, resolution: int) -> Floats:
        if self.chain.is_simulated or len(self.chain.models) == 1:
            return np.stack([self.outcome(world.arm, self._parents(world))[:, 0] for world in self.chain.worlds])
        mediator, means = self.chain.models[0].family, []
        nodes: dict[float, tuple[Floats, Floats]] = {}
        outcomes: dict[tuple[float, float | None], Floats] = {}
        for world in self.chain.worlds:
            if world.fixed:
                means.append(self.outcome(world.arm, self._parents(world))[:, 0])
                continue
            (arm,) = world.mediator_arms
            if arm not in nodes:
                nodes[arm] = mediator.nodes(self.eta(0, arm, [])[:, 0], self.aux(0)[:, 0], resolution)
            values, probabilities = nodes[arm]
            key = (world.arm, None if mediator.is_discrete else arm)  # discrete nodes are the same in every arm
            if key not in outcomes:
                outcomes[key] = self.outcome(world.arm, [values])
            means.append(np.einsum("lpds,pds->lds", outcomes[key], probabilities))
        return np.stack(means)

    def _parents(self, world: World) -> list[Floats]:
        first = self.chain.n_confounders
        parents = [self.value(place, 0, (world.arm,) * (place + 1)) for place in range(first)]
        if world.fixed:
            return parents + [np.full((1, 1, 1), value) for value in world.fixed]
        for place in range(len(world.mediator_arms)):
            stream, arms = int(not world.natural), world.mediator_arms[: place + 1]
            if world.apart is not None and world.apart[0] == place:
                stream, arms = 2, (world.apart[1],) * (place + 1)
            parents.append(self.value(first + place, stream, (0.0,) * first + arms))
        return parents


def _contribution(term: Term, slopes: Floats, values: Floats) -> Floats:
    """What a variable adds to a linear predictor. `slopes` is equations x draws x the term's columns."""
    if not term.variable.levels:
        return (slopes / term.scale)[:, None] * (values - term.center[0])
    by_level = slopes @ term.columns(np.arange(len(term.variable.levels), dtype=float))
    places = values.astype(np.intp) + by_level.shape[2] * np.arange(by_level.shape[1])[:, None]
    return by_level.reshape(len(by_level), -1).take(places, axis=1)
