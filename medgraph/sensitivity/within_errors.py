"""The tipping points of a crossover trial, where only a confounder that changes between periods can do harm."""

from collections.abc import Sequence

from medgraph.regression.design import main_term, study_design
from medgraph.regression.model import Specification
from medgraph.regression.person_means import means_of_terms, with_mean_columns
from medgraph.regression.terms.term import Term
from medgraph.study.crossover import is_crossover, varies_within
from medgraph.study.study import Study


def with_errors_within_people(study: Study, terms: list[Term], models: Specification) -> tuple[Study, list[Term]]:
    """The study and terms, with the person's means that take lasting traits out of the responses' errors.

    An outcome that is not a number would be all but given away by its own mean. Its error keeps the traits that the
    mediators do not show, so its tipping point errs towards zero.
    """
    if not is_crossover(study):
        return study, terms
    responses = [
        model.name for model in models if model.role != "outcome" or model.family.variable.type == "continuous"
    ]
    means = means_of_terms([*terms, *(main_term(study, name) for name in responses)], study, study_design(terms, study))
    return with_mean_columns(study, means), [*terms, *means]


def rulers_among(covariates: Sequence[str], study: Study) -> list[str]:
    """The covariates that a hidden confounder can be compared with."""
    if study.person is None or not is_crossover(study):
        return list(covariates)
    return [name for name in covariates if varies_within(study.values(name), study.person).any()]
