"""The expected outcome in each counterfactual world, for some rows and some draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from medgraph.core.arrays import Floats, Ints
from medgraph.gformula.estimands import World
from medgraph.regression.model import Model, Parameters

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

    def means(self, draws: Draws, rows: Rows, resolution: int, shares: Floats, weights: Floats | None = None) -> Floats:
        """Worlds x measures x draws x rows, or summed over the rows with `weights`, which broadcast to draws x rows.

        `shares` holds a point of the unit cube for each row, if simulated.
        """
        states: list[tuple[Floats | None, Floats]] = [(None, np.ones((1, 1)))]
        if draws.hidden is not None:
            prevalence, intercept, slope = draws.hidden[:3, :, None]
            doses, dose_of_row = np.unique(rows.dose, return_inverse=True)
            chance = special.expit(intercept + slope * doses).take(dose_of_row, axis=1)
            strength = draws.hidden[3:, :, None]
            states = [(-prevalence * strength, 1 - chance), ((1 - prevalence) * strength, chance)]
        parts = []
        for state, (shifts, chance) in enumerate(states):
            # Mirrored points in the second state, or the two would make the same simulation error.
            evaluation = _Evaluation(self, draws, rows, 1 - shares if state else shares, shifts)
            if weights is None:
                parts.append(np.stack(list(evaluation.means(resolution))) * chance)
            elif self.is_simulated:
                parts.append(np.stack(list(evaluation.sums(chance * weights))))
            else:
                parts.append(np.stack([np.vecdot(world, chance * weights) for world in evaluation.means(resolution)]))
        return sum(parts[1:], parts[0])


class _Evaluation:
    """Linear predictors are equations x nodes x draws x rows; values leave out the first axis."""

    def __init__(self, chain: Chain, draws: Draws, rows: Rows, shares: Floats, shifts: Floats | None) -> None:
        self.chain, self.draws, self.rows, self.shares, self.shifts = chain, draws, rows, shares, shifts
        self._drawn: dict[tuple[int, int, tuple[float, ...]], Floats] = {}
        self._regressions: dict[tuple[int, float], tuple[Floats, list[Floats]]] = {}
        self._paths: dict[tuple[int, float], list[tuple[Floats, Floats]]] = {}
        self.terms = chain.models[-1].parents
        self.draw_numbers = np.arange(draws.parameters[0].aux.shape[1])[:, None]

    def aux(self, place: int) -> Floats:
        return self.draws.parameters[place].aux[:, None, :, None]

    def encoded(self, place: int, values: Floats) -> Floats:
        """A standardised number, or a level's place in a table of draws x levels."""
        term = self.terms[place]
        if term.variable.levels:
            return values.astype(np.intp) + len(term.variable.levels) * self.draw_numbers
        return term.columns(values)[0]

    def regression(self, place: int, arm: float) -> tuple[Floats, list[Floats]]:
        """The linear predictor without the parents, and each parent's slope or its table of draws x levels."""
        if (place, arm) not in self._regressions:
            model, coefficients = self.chain.models[place], self.draws.parameters[place].coefficients
            first, arm_columns = int(model.family.has_intercept), model.treatment.columns(np.array(arm))
            constant = coefficients[..., model.slots[model.treatment.variable.name, False]] @ arm_columns[:, None]
            constant += coefficients[..., :1] * first + (0 if self.shifts is None else self.shifts[place])
            base = coefficients[..., first : first + len(self.rows.baseline)] @ self.rows.baseline
            base += constant
            if place < len(self.rows.offsets) and model.family.variable.exposure:
                base += self.rows.offsets[place]
            tables = []
            for term in model.parents:
                slopes = coefficients[..., model.slots[term.variable.name, False]]
                if crossed := model.slots.get((term.variable.name, True)):
                    by_arm = coefficients[..., crossed].reshape(*slopes.shape[:2], len(arm_columns), -1)
                    slopes = slopes + arm_columns @ by_arm
                levels = np.arange(len(term.variable.levels), dtype=float)
                tables.append((slopes @ term.columns(levels)).reshape(len(slopes), -1) if len(levels) else slopes)
            self._regressions[place, arm] = base[:, None], tables
        return self._regressions[place, arm]

    def eta(self, place: int, arm: float, parents: Sequence[Floats]) -> Floats:
        """Worlds often share their first parents, so the sums on the way to the last one made are kept."""
        eta, tables = self.regression(place, arm)
        path = self._paths.setdefault((place, arm), [])
        for index, (table, values) in enumerate(zip(tables, parents, strict=True)):
            if index >= len(path) or path[index][0] is not values:
                is_factor = bool(self.terms[index].variable.levels)
                added = table.take(values, axis=1, mode="wrap") if is_factor else table[:, None] * values
                path[index:] = [(values, np.add(eta, added, out=added if added.shape[3] == eta.shape[3] else None))]
            eta = path[index][1]
        return eta

    def value(self, place: int, stream: int, arms: tuple[float, ...]) -> Floats:
        """A simulated variable. `arms` gives the treatment of each variable up to it; its confounders share its own."""
        key = (place, stream, arms)
        if key not in self._drawn:
            own = arms[-1]
            parents = [
                self.value(
                    earlier,
                    stream,
                    (own,) * (earlier + 1) if earlier < self.chain.n_confounders else arms[: earlier + 1],
                )
                for earlier in range(place)
            ]
            # No world meets a mediator in both of the first two streams, so they share its points, and err alike.
            is_shared = stream == 1 and place >= self.chain.n_confounders
            share = self.shares[place + (0 if is_shared else stream) * len(self.terms)]
            drawn = self.chain.models[place].family.quantile(self.eta(place, own, parents), self.aux(place), share)
            self._drawn[key] = self.encoded(place, drawn)
        return self._drawn[key]

    def outcome(self, arm: float, parents: Sequence[Floats]) -> Floats:
        last = len(self.terms)
        return self.chain.models[last].family.expected(self.eta(last, arm, parents), self.aux(last))

    def sums(self, weights: Floats) -> Iterator[Floats]:
        """Measures x draws for each world of a simulated chain."""
        family, aux = self.chain.models[-1].family, self.draws.parameters[-1].aux
        for world in self.chain.worlds:
            yield family.expected_sum(self.eta(len(self.terms), world.arm, self._parents(world))[:, 0], aux, weights)

    def means(self, resolution: int) -> Iterator[Floats]:
        """Measures x draws x rows for each world."""
        mediator = self.chain.models[0].family
        nodes: dict[float, tuple[Floats, Floats]] = {}
        outcomes: dict[tuple[float, float | None], Floats] = {}
        for world in self.chain.worlds:
            if self.chain.is_simulated or world.fixed or not self.terms:
                yield self.outcome(world.arm, self._parents(world))[:, 0]
                continue
            (arm,) = world.mediator_arms
            if arm not in nodes:
                values, probabilities = mediator.nodes(self.eta(0, arm, [])[:, 0], self.aux(0)[:, 0], resolution)
                nodes[arm] = self.encoded(0, values), probabilities
            values, probabilities = nodes[arm]
            key = (world.arm, None if mediator.is_discrete else arm)  # discrete nodes are the same in every arm
            if key not in outcomes:
                outcomes[key] = self.outcome(world.arm, [values])
            yield np.einsum("lpds,pds->lds", outcomes[key], probabilities)

    def _parents(self, world: World) -> list[Floats]:
        first = self.chain.n_confounders
        parents = [self.value(place, 0, (world.arm,) * (place + 1)) for place in range(first)]
        for place, value in enumerate(world.fixed, first):
            parents.append(self.encoded(place, np.full((1, 1, 1), value)))
        for place in range(len(world.mediator_arms)):
            stream, arms = int(not world.natural), world.mediator_arms[: place + 1]
            if world.apart is not None and world.apart[0] == place:
                stream, arms = 2, (world.apart[1],) * (place + 1)
            parents.append(self.value(first + place, stream, (0.0,) * first + arms))
        return parents
