"""One regression of the g-formula: its columns, its prior, and the way back to the user's scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.families.family import Family, Response
from medgraph.posterior.priors import Prior, prior_rows
from medgraph.study.study import Study
from medgraph.study.terms import Term


class Parameters(NamedTuple):
    """Draws of one model, on the standardised scale."""

    coefficients: Floats  # equations x draws x columns
    aux: Floats  # aux x draws


@dataclass(frozen=True, eq=False)
class Model:
    """The columns are the intercept, the baseline terms, the treatment, the parents, then the interactions."""

    family: Family
    baseline: Sequence[Term]
    treatment: Term
    parents: Sequence[Term]  # what was measured after treatment and comes earlier in the chain
    interacting: Sequence[Term]
    prior: Prior

    @property
    def name(self) -> str:
        return self.family.variable.name

    @property
    def terms(self) -> list[Term]:
        return [*self.baseline, self.treatment, *self.parents]

    @property
    def columns_used(self) -> list[str]:
        return [*(term.variable.name for term in self.terms), self.name, *filter(None, [self.family.variable.exposure])]

    @cached_property
    def labels(self) -> list[str]:
        crossed = [
            f"{arm}:{label}" for term in self.interacting for arm in self.treatment.labels for label in term.labels
        ]
        return (
            ["Intercept"] * self.family.has_intercept
            + [label for term in self.terms for label in term.labels]
            + crossed
        )

    @cached_property
    def slots(self) -> dict[tuple[str, bool], slice]:
        """The columns of each variable, by its name and whether they are its interaction with treatment."""
        sizes = {(term.variable.name, False): len(term.center) for term in self.terms}
        sizes |= {
            (term.variable.name, True): len(term.center) * len(self.treatment.center) for term in self.interacting
        }
        ends = int(self.family.has_intercept) + np.cumsum(list(sizes.values()))
        return {key: slice(int(end) - size, int(end)) for (key, size), end in zip(sizes.items(), ends, strict=True)}

    @property
    def n_parameters(self) -> int:
        return len(self.labels) * self.family.n_equations + len(self.family.aux_names)

    def matrix(self, study: Study) -> Floats:
        """Columns x rows."""
        n_rows = len(study.weights)
        blocks = {term.variable.name: term.columns(study.values(term.variable.name)) for term in self.terms}
        arms = blocks[self.treatment.variable.name][:, None]
        crossed = [(arms * blocks[term.variable.name]).reshape(-1, n_rows) for term in self.interacting]
        return np.vstack([np.ones((int(self.family.has_intercept), n_rows)), *blocks.values(), *crossed])

    @cached_property
    def to_raw(self) -> Floats:
        """Maps coefficients to those of the raw columns. Row 0 is the intercept, also where the family has none."""
        skip = 1 - self.family.has_intercept
        size = len(self.labels) + skip
        # Column j says how standardised column j is made of the raw ones.
        recipe = np.eye(size)
        place = {key: np.arange(slot.start, slot.stop) + skip for key, slot in self.slots.items()}
        for term in self.terms:
            own = place[term.variable.name, False]
            recipe[own, own], recipe[0, own] = 1 / term.scale, -term.center / term.scale
        arms = place[self.treatment.variable.name, False]
        for term in self.interacting:
            pairs = [(arm, own) for arm in arms for own in place[term.variable.name, False]]
            for column, (arm, own) in zip(place[term.variable.name, True], pairs, strict=True):
                products = np.outer(recipe[[0, arm], arm], recipe[[0, own], own])
                recipe[[0, own, arm, column], column] = products.ravel()
        return self.family.unit * recipe[:, skip:]

    @cached_property
    def _prior(self) -> tuple[Floats, Floats]:
        origin = np.zeros(len(self.labels))
        origin[0] = self.family.origin * self.family.has_intercept
        rows, location = prior_rows(
            self.prior, self.name, self.labels, self.to_raw[-len(self.labels) :], origin, self.family.has_intercept
        )
        return np.kron(rows, np.eye(self.family.n_equations)), np.repeat(location, self.family.n_equations)

    @property
    def prior_map(self) -> Floats:
        return self._prior[0]

    @property
    def prior_location(self) -> Floats:
        return self._prior[1]

    def start(self, study: Study) -> Floats:
        response = Response.of(study, self.name)
        seen = ~np.isnan(response.values)
        aux = self.family.start(self.family.observed(response.rows(seen)), study.weights[seen])
        return np.append(np.zeros(self.n_parameters - len(aux)), self.family.unconstrain(aux))

    def unpack(self, free: Floats) -> Parameters:
        """From draws x parameters, as Stan samples them."""
        size = len(self.labels) * self.family.n_equations
        coefficients = free[:, :size].reshape(len(free), len(self.labels), -1).transpose(2, 0, 1)
        return Parameters(np.ascontiguousarray(coefficients), self.family.constrain(free[:, size:].T))

    def reported(self, free: Floats) -> dict[tuple[str, str], Floats]:
        """Draws on the user's scale, by equation and term."""
        coefficients, aux = self.unpack(free)
        raw = coefficients @ self.to_raw.T
        raw[..., 0] += self.family.origin
        draws = {
            (equation, label): values
            for equation, block in zip(self.family.equation_names, raw, strict=True)
            for label, values in zip(self.labels, block.T[-len(self.labels) :], strict=True)
        }
        extra = self.family.reported_aux(aux, raw[0, :, 0])
        return draws | {("", name): values for name, values in zip(self.family.aux_names, extra, strict=True)}
