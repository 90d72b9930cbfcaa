"""The data sets that an estimate is fitted on: the study itself, or its imputations."""

from dataclasses import replace
from typing import TYPE_CHECKING

from medgraph.core.options import EffectOptions
from medgraph.gformula.horizon import survival_horizon
from medgraph.gformula.modelling import imputation_forms
from medgraph.missing.dropout import emptied_after_leaving, with_gaps
from medgraph.missing.status import has_timed_gaps, with_status_as_category, without_untimed
from medgraph.regression.model import Specification
from medgraph.study.intervals import with_intervals
from medgraph.study.study import Study
from medgraph.study.variables import is_absent

if TYPE_CHECKING:
    from medgraph.missing.imputation import Completed

IMPUTATIONS = 20


def keeps_imputed_outcome(study: Study) -> bool:
    """An imputed outcome adds only noise to its own model, unless it draws on helpers, the design or its time."""
    return study.roles.outcome in study.incomplete and (
        bool(study.helpers) or study.has_design or has_timed_gaps(study)
    )


def completed_datasets(study: Study, models: Specification, options: EffectOptions) -> list[Study]:
    if study.visits:
        return _completed_over_visits(study, models, options)
    if keeps_imputed_outcome(study):
        return [each.study for each in imputations(study, models, options)]
    if set(study.incomplete) <= {study.roles.outcome}:
        return [study]
    return [without_imputed_outcome(each.study, study) for each in imputations(study, models, options)]


def _completed_over_visits(study: Study, models: Specification, options: EffectOptions) -> list[Study]:
    """Those who left are imputed only where helpers tell something of them."""
    modelled = as_modelled(study, options)
    uses_helpers = bool(study.helpers) and modelled is study
    if not uses_helpers and not with_gaps(modelled, [model.name for model in models]):
        return [modelled]
    completed = [each.study for each in imputations(study, models, options)]
    return completed if uses_helpers else [while_present(each, study, models, options) for each in completed]


def as_modelled(study: Study, options: EffectOptions) -> Study:
    """With a survival outcome cut at the visits, if there are any."""
    return with_intervals(study, survival_horizon(study, options.horizon)) if study.visits else study


def while_present(completed: Study, observed: Study, models: Specification, options: EffectOptions) -> Study:
    """With no imputed value from after a person's last visit, or after their event."""
    modelled = as_modelled(observed, options)
    filled = without_imputed_outcome(replace(modelled, columns={**modelled.columns, **completed.columns}), modelled)
    return emptied_after_leaving(filled, modelled, [model.name for model in models])


def imputed_columns(study: Study, completed: Study) -> set[str]:
    return {name for name in study.incomplete if (study.gaps(name) & ~is_absent(completed.columns[name])).any()}


def imputations(
    study: Study, models: Specification, options: EffectOptions, replayed: str | None = None
) -> list[Completed]:
    from medgraph.missing.imputation import impute  # complete data do without numba

    forms = imputation_forms(study, models, options)
    if has_timed_gaps(study):
        completed = impute(with_status_as_category(study), IMPUTATIONS, options.seed, forms=forms, replayed=replayed)
        return [replace(each, study=without_untimed(each.study, study)) for each in completed]
    with_survival = keeps_imputed_outcome(study) or replayed == study.roles.outcome
    with_survival &= not study.visits
    return impute(study, IMPUTATIONS, options.seed, forms=forms, with_survival=with_survival, replayed=replayed)


def without_imputed_outcome(completed: Study, observed: Study) -> Study:
    outcome = observed.roles.outcome
    assert outcome is not None
    return replace(completed, columns={**completed.columns, outcome: observed.columns[outcome]})
