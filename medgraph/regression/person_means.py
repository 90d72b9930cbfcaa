"""Comparing people with themselves: each person's mean of every column of a model enters that model (Mundlak, 1978).

The means stand for the person's lasting traits, so counterfactual worlds leave them alone. In a linear model the other
coefficients are then those of a fit with an intercept for each person, whatever the traits' distribution.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from medgraph.core.arrays import Floats, Ints
from medgraph.core.errors import MedgraphError
from medgraph.families.normal import Normal
from medgraph.families.transformation import Transformation
from medgraph.regression.design import main_term, study_design
from medgraph.regression.model import Model, Specification
from medgraph.regression.terms.factor import Factor
from medgraph.regression.terms.linear import Linear
from medgraph.regression.terms.term import Basis, Term
from medgraph.study.crossover import is_crossover, person_means, varies_within
from medgraph.study.study import Study
from medgraph.study.variables import Variable

LEAST_NEW = 1e-6  # the share of a mean's variance that the columns before it must leave


@dataclass(frozen=True, eq=False)
class PersonMean(Linear):
    """A line in each person's mean of one column of a term. `with_mean_columns` puts its values into a data set."""

    source: Term
    column: int

    def values_in(self, study: Study) -> Floats:
        return _means_of(self.source, study)[self.column]


@dataclass(frozen=True, eq=False)
class NormalScore(Basis):
    """A response on the scale that its transformation model is linear in."""

    family: Transformation

    @property
    def name(self) -> str:
        return f"the normal score of {self.variable.name}"

    def raw(self, values: Floats) -> Floats:
        return self.family.normal_scores(values)[None]


def _means_of(term: Term, study: Study) -> Floats:
    assert study.person is not None
    columns = term.raw(study.values(term.name)) if isinstance(term, Linear | Factor) else study_design([term], study)
    return person_means(columns.astype(float), study.person, study.weights)


def means_of_terms(terms: Iterable[Term], study: Study, held: Floats) -> list[PersonMean]:
    """Those that add something to the columns `held`. In a balanced trial the treatment's, for one, is a constant."""
    basis, found = _orthonormal(np.vstack([np.ones(study.n_rows), held])), []
    for term in terms:
        for column, (label, means) in enumerate(zip(term.labels, _means_of(term, study), strict=True)):
            left = means - basis @ means @ basis
            if means.std() > 1e-9 * np.abs(means).max() and left.var() > LEAST_NEW * means.var():
                variable = Variable(f"person's mean of {label}", "continuous")
                found.append(PersonMean(variable, np.array([means.mean()]), np.array([means.std()]), term, column))
                basis = np.vstack([basis, left / np.linalg.norm(left)])
    return found


def _orthonormal(rows: Floats) -> Floats:
    _, sizes, basis = np.linalg.svd(rows, full_matrices=False)
    return basis[sizes > 1e-9 * sizes[0]]


def with_person_means(models: Specification, study: Study, imputed: Callable[[], Study]) -> Specification:
    """The models as they are, unless the treatment varies within people. `imputed` gives a rough completion."""
    if not is_crossover(study):
        return models
    _check_variation(study)
    whole, extended = imputed() if study.incomplete else study, []
    for place, model in enumerate(models):
        _check_within_contrast(model, whole)
        sources = list(model.terms)
        if _needs_own_mean(model, models[place + 1 :]):
            sources.append(_own_scale(model, whole))
        # A spline's columns have the same labels in every model, but not the same values.
        means = tuple(
            each
            if isinstance(each.source, Linear | Factor)
            else replace(each, variable=Variable(f"{each.name}, for {model.name}", "continuous"))
            for each in means_of_terms(sources, whole, model.design(whole))
        )
        extended.append(replace(model, terms=(*model.terms, *means), person_means=means))
    return tuple(extended)


def _needs_own_mean(model: Model, later: Sequence[Model]) -> bool:
    """A later model that is not additive must meet this response and its mean together, as they go in the data.

    Only a number can be regressed on its own mean: the mean of a few categories all but gives each of them away.
    """
    if not later or model.family.variable.type != "continuous":
        return False
    simulated = {each.name for each in later}
    is_curved = any(
        simulated & set(term.variables) and not isinstance(term, Linear) for each in later for term in each.terms
    )
    return is_curved or not all(isinstance(each.family, Normal) for each in later)


def _own_scale(model: Model, study: Study) -> Term:
    if isinstance(model.family, Transformation):
        return NormalScore(model.family.variable, np.zeros(1), np.ones(1), model.family)
    return main_term(study, model.name)


def _check_variation(study: Study) -> None:
    assert study.person is not None
    roles = study.roles
    for name in (*roles.candidates, *roles.outcomes):
        if study.variables[name].type != "survival" and not varies_within(study.values(name), study.person).any():
            raise MedgraphError(
                f"'{roles.treatment}' varies within '{roles.id}', so people are compared with themselves, but '{name}' "
                f"never varies within '{roles.id}'. Give its value in each period, or leave it out."
            )


def _check_within_contrast(model: Model, study: Study) -> None:
    """Or the means would restate one another, and the comparison would be between people after all."""
    assert study.person is not None
    roles, columns = study.roles, model.design(study)
    departures = columns - person_means(columns, study.person, study.weights)
    gram = departures @ departures.T / study.n_rows
    own = model.places_of([term for term in model.terms if term.name == roles.treatment])
    others = model.places_of([term for term in model.terms if set(term.variables) <= set(roles.baseline)])

    def rank(places: Ints) -> int:
        return int(np.linalg.matrix_rank(gram[np.ix_(places, places)], tol=1e-10)) if len(places) else 0

    if rank(np.append(own, others)) < rank(others) + len(own):
        raise MedgraphError(
            f"'{roles.treatment}' varies within '{roles.id}', so people are compared with themselves, but within "
            "people its effect cannot be told apart: an arm is never crossed with another, or everyone who crosses "
            "over has the same order of periods. Keep the arms that are crossed, or give cluster (--cluster) in place "
            "of id to compare different people."
        )


def with_mean_columns(dataset: Study, terms: Iterable[Term]) -> Study:
    """A completed data set with the means among these terms, as further baseline variables."""
    means = {term.name: term for term in terms if isinstance(term, PersonMean)}
    if not means:
        return dataset
    return replace(
        dataset,
        roles=replace(dataset.roles, baseline=tuple(dict.fromkeys([*dataset.roles.baseline, *means]))),
        variables={**dataset.variables, **{name: term.variable for name, term in means.items()}},
        columns={**dataset.columns, **{name: term.values_in(dataset) for name, term in means.items()}},
    )


def with_means_for(models: Specification, datasets: Sequence[Study]) -> list[Study]:
    return [with_mean_columns(each, (term for model in models for term in model.person_means)) for each in datasets]
