"""One regression of an analysis: its response, family, terms and role, and the layout of its parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from medgraph.core.arrays import Floats, Ints
from medgraph.families.family import Family, Response
from medgraph.regression.design import slots, study_design
from medgraph.regression.terms.term import Term, Values
from medgraph.study.study import Study
from medgraph.study.variables import Variable

Role = Literal["confounder", "mediator", "outcome"]


class Parameters(NamedTuple):
    """Draws of one model, on the standardised scale."""

    coefficients: Floats  # equations x draws x columns
    aux: Floats  # strata x aux x draws

    def take(self, draws: Ints) -> Parameters:
        return Parameters(self.coefficients[:, draws], self.aux[..., draws])


@dataclass(frozen=True, eq=False)
class Model:
    """The parameters are the coefficients, the family's aux, and how each further stratum's aux depart from those.

    A model has one stratum, or one for each arm: then every arm has its own cut points, hazards or spread. With a
    `moderator`, each arm is split further by its levels.
    """

    family: Family
    terms: tuple[Term, ...]
    role: Role
    arm_labels: tuple[str, ...] = ()  # of the strata, where there are several
    selected: tuple[Term, ...] = ()  # those of the terms that the data chose
    shape_matters: bool = True  # false where the effects rest on the response's mean alone
    person_means: tuple[Term, ...] = ()  # those of the terms that compare people with themselves
    moderator: Variable | None = None

    @property
    def name(self) -> str:
        """The response."""
        return self.family.variable.name

    @property
    def stratum_labels(self) -> list[str]:
        if self.moderator is None:
            return list(self.arm_labels)
        levels = [f"{self.moderator.name}[{level}]" for level in self.moderator.levels]
        return [f"{arm}, {level}" for arm in self.arm_labels for level in levels] or levels

    @property
    def n_strata(self) -> int:
        return len(self.stratum_labels) or 1

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self.terms for name in term.variables))

    @property
    def columns_used(self) -> list[str]:
        return [*self.predictors, self.name, *filter(None, [self.family.variable.exposure])]

    @cached_property
    def labels(self) -> list[str]:
        """Of the design's columns."""
        labels = [label for term in self.terms for label in term.labels]
        return ["Intercept", *labels] if self.family.has_intercept else labels

    @cached_property
    def slots(self) -> dict[Term, slice]:
        return dict(zip(self.terms, slots(self.terms, self.family.has_intercept), strict=True))

    def places_of(self, terms: Sequence[Term]) -> Ints:
        """These terms' columns in the design."""
        return np.array([place for term in terms for place in range(len(self.labels))[self.slots[term]]], np.intp)

    def design(self, study: Study) -> Floats:
        """Someone who has left has neither the response nor its predictors, and counts for nothing in the fit."""
        matrix = study_design(self.terms, study, self.family.has_intercept)
        if study.visits:
            matrix[:, np.isnan(study.values(self.name))] = 0
        return matrix

    def stratum_of(self, arm: float, subgroup: int = 0) -> int:
        within = int(arm) if self.arm_labels else 0
        return within if self.moderator is None else within * len(self.moderator.levels) + subgroup

    def strata_of(self, arms: Floats, values: Values) -> Floats:
        """Of each row."""
        within = arms * bool(self.arm_labels)
        return within if self.moderator is None else within * len(self.moderator.levels) + values[self.moderator.name]

    def strata(self, study: Study) -> list[Ints]:
        """The rows of each stratum."""
        if self.n_strata == 1:
            return [np.arange(study.n_rows)]
        strata = self.strata_of(study.arms(), study.columns)
        return [np.flatnonzero(strata == stratum) for stratum in range(self.n_strata)]

    @property
    def n_coefficients(self) -> int:
        return len(self.labels) * self.family.n_equations

    @property
    def n_parameters(self) -> int:
        return self.n_coefficients + self.aux_maps.shape[2]

    @cached_property
    def aux_maps(self) -> Floats:
        """Strata x aux x the parameters after the coefficients: each stratum's unconstrained aux from those."""
        shared = np.eye(len(self.family.aux_names))
        choices = np.eye(self.n_strata)[:, None, 1:]
        return np.array([np.hstack([shared, np.kron(choice, self.family.departures)]) for choice in choices])

    def start(self, study: Study) -> Floats:
        """A point to look for the mode from."""
        response = Response.of(study, self.name)
        seen = ~np.isnan(response.values)
        aux = self.family.start(self.family.observed(response.rows(seen)), study.weights[seen])
        point = np.zeros(self.n_parameters)
        point[self.n_coefficients :][: len(aux)] = self.family.unconstrain(aux)
        return point

    def unpack(self, free: Floats) -> Parameters:
        """From draws x parameters, as Stan samples them."""
        coefficients = free[:, : self.n_coefficients].reshape(len(free), len(self.labels), -1).transpose(2, 0, 1)
        aux = [
            self.family.tidy_aux(self.family.constrain(own @ free[:, self.n_coefficients :].T)) for own in self.aux_maps
        ]
        return Parameters(np.ascontiguousarray(coefficients), np.array(aux))

    @cached_property
    def to_raw(self) -> Floats:
        """Maps coefficients to those of the raw columns. Row 0 is the intercept, also where the family has none."""
        first = int(self.family.has_intercept)
        place = {"": 0} | {label: row for row, label in enumerate(self.labels[first:], 1)}
        matrix = np.zeros((len(self.labels) + 1 - first, len(self.labels)))
        matrix[0, :first] = 1
        for column, recipe in enumerate((recipe for term in self.terms for recipe in term.recipes()), first):
            for labels, share in recipe.items():
                if share:
                    matrix[place[":".join(labels)], column] += share
        return self.family.unit * matrix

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
        for stratum, own in enumerate(aux):
            extra = self.family.reported_aux(own, raw[..., 0])
            suffix = f", {self.stratum_labels[stratum]}" if self.n_strata > 1 else ""
            draws |= {("", name + suffix): values for name, values in zip(self.family.aux_names, extra, strict=True)}
        return draws


# The models in their causal order, with the outcome's last. Each may depend on the responses of those before it.
Specification = tuple[Model, ...]
