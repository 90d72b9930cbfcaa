"""The data sets that an estimate is fitted on: the study itself, or its imputations."""

from dataclasses import replace
from typing import TYPE_CHECKING

from medgraph.core.options import EffectOptions
from medgraph.gformula.modelling import imputation_forms
from medgraph.regression.model import Specification
from medgraph.study.study import Study

if TYPE_CHECKING:
    from medgraph.missing.imputation import Completed

IMPUTATIONS = 20


def keeps_imputed_outcome(study: Study) -> bool:
    """An imputed outcome adds only noise to its own model, unless it draws on helpers or on the design."""
    return study.roles.outcome in study.incomplete and (bool(study.helpers) or study.has_design)


def completed_datasets(study: Study, models: Specification, options: EffectOptions) -> list[Study]:
    if keeps_imputed_outcome(study):
        return [each.study for each in imputations(study, models, options)]
    if set(study.incomplete) <= {study.roles.outcome}:
        return [study]
    return [without_imputed_outcome(each.study, study) for each in imputations(study, models, options)]


def imputations(
    study: Study, models: Specification, options: EffectOptions, replayed: str | None = None
) -> list["Completed"]:
    from medgraph.missing.imputation import impute  # complete data do without numba

    with_survival = keeps_imputed_outcome(study) or replayed == study.roles.outcome
    forms = imputation_forms(study, models, options)
    return impute(study, IMPUTATIONS, options.seed, forms=forms, with_survival=with_survival, replayed=replayed)


def without_imputed_outcome(completed: Study, observed: Study) -> Study:
    outcome = observed.roles.outcome
    assert outcome is not None
    return replace(completed, columns={**completed.columns, outcome: observed.columns[outcome]})
