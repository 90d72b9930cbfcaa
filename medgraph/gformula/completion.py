"""The data sets that an estimate is fitted on: the study itself, or its imputations."""

from dataclasses import replace

from medgraph.core.options import EffectOptions
from medgraph.gformula.modelling import imputation_forms
from medgraph.regression.model import Specification
from medgraph.study.study import Study

IMPUTATIONS = 20


def completed_datasets(study: Study, models: Specification, options: EffectOptions) -> list[Study]:
    """An imputed outcome adds only noise to its own model, so it helps to fill the rest and is then removed again."""
    outcome = study.roles.outcome
    assert outcome is not None
    if set(study.incomplete) <= {outcome}:
        return [study]
    from medgraph.missing.imputation import impute  # complete data do without numba

    return [
        replace(study, columns={**each.study.columns, outcome: study.columns[outcome]})
        for each in impute(study, IMPUTATIONS, options.seed, forms=imputation_forms(models, options))
    ]
