"""Multiple imputation by chained equations, within each arm, with each column's own family."""

from dataclasses import dataclass, field, replace

import numpy as np

from medgraph.core.seeds import generator
from medgraph.missing.chain import Chain, Forms
from medgraph.missing.equation import Conditional
from medgraph.regression.design import nested_terms
from medgraph.study.study import Study


@dataclass(frozen=True, eq=False)
class Completed:
    """One imputed data set. A survival outcome stays missing: such a row is as good as censored at time zero."""

    study: Study
    conditionals: dict[tuple[str, int], Conditional] = field(default_factory=dict)  # by column and arm


def impute(
    study: Study,
    copies: int,
    seed: int,
    most_predictors: int = 1000,
    last: str | None = None,
    forms: Forms | None = None,
) -> list[Completed]:
    """`last` is updated last, so its conditionals hold for the finished rows. `forms` is None if all is linear."""
    targets = [name for name in study.incomplete if study.variables[name].type != "survival"]
    targets.sort(key=lambda name: name == last)
    completed = [
        Completed(replace(study, columns={**study.columns, **{name: study.columns[name].copy() for name in targets}}))
        for _ in range(copies)
    ]
    terms = {name: nested_terms(study, name) for name in study.variables}
    arms = study.arms()
    for arm in np.unique(arms).tolist():
        rows, rng = np.flatnonzero(arms == arm), generator(seed, "impute", arm)
        chain = Chain(study, terms, forms, rows, targets, most_predictors, rng)
        for copy, state in zip(completed, chain.states(), strict=False):
            for name, (conditional, values) in state.items():
                copy.study.columns[name][conditional.rows] = values
                if name == last:
                    copy.conditionals[name, arm] = conditional
    return completed
