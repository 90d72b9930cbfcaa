"""Multiple imputation by chained equations, within each arm, with each column's own family."""

from dataclasses import dataclass, field, replace

import numpy as np

from medgraph.core.arrays import Ints, keep_freed_memory, row_keys
from medgraph.core.progress import count_to, stage
from medgraph.core.seeds import generator
from medgraph.missing.chain import Chain, Forms, in_turn
from medgraph.missing.design_helpers import design_helpers
from medgraph.missing.dropout import by_interval
from medgraph.missing.helper_choice import FEWEST_OBSERVED, targets_of
from medgraph.missing.helper_forms import with_helper_terms
from medgraph.missing.shifting import Replay
from medgraph.missing.visits import in_other_arms
from medgraph.regression.design import nested_terms
from medgraph.study.study import Study
from medgraph.study.variables import is_absent, is_constant


@dataclass(frozen=True, eq=False)
class Completed:
    """One imputed data set."""

    study: Study
    replays: dict[int, Replay] = field(default_factory=dict)  # by arm


@stage("imputation")
def impute(
    study: Study,
    copies: int,
    seed: int,
    most_predictors: int = 1000,
    forms: Forms | None = None,
    with_survival: bool = False,
    replayed: str | None = None,
) -> list[Completed]:
    """Every one of the study's helpers is used. `forms` is None if all is linear.

    Unless `with_survival`, a survival outcome stays missing: such a row is as good as censored at time zero. The draws
    of the column `replayed` can be made again with a shift. Neither option changes the other values that are drawn.
    """
    helpers = {
        **study.helpers,
        **in_other_arms(study, targets_of(study)),
        **design_helpers(study),
        **by_interval(study),
    }
    wide = replace(study, helpers=helpers).widened()
    if forms is not None and study.visits:  # an interval of follow-up has a model, but is no column here
        forms = {name: terms for name, terms in forms.items() if name in study.variables}
    if helpers and forms is not None:
        forms = with_helper_terms(forms, wide, helpers, targets_of(study))
    filled = [name for name, column in study.columns.items() if name in study.exposures or is_absent(column).any()]
    completed = [
        Completed(replace(study, columns={**study.columns, **{name: study.columns[name].copy() for name in filled}}))
        for _ in range(copies)
    ]
    terms = {name: nested_terms(wide, name) for name in wide.variables}
    arms = study.arms()
    order = np.arange(study.n_rows)
    if helpers:  # the rows' own order depends on which columns are modelled
        order = np.argsort(row_keys((wide.columns[name] for name in in_turn(wide)), study.n_rows), kind="stable")
    keep_freed_memory()
    counted = count_to(copies * len(np.unique(arms)))
    for arm in np.unique(arms).tolist():
        rows = order[arms[order] == arm]
        idle = {name for name in helpers if not _varies_enough(wide, name, rows)}
        own = replace(wide, variables={name: each for name, each in wide.variables.items() if name not in idle})
        own_forms = forms and {name: [t for t in each if idle.isdisjoint(t.variables)] for name, each in forms.items()}
        chain = Chain(own, terms, own_forms, rows, helpers, most_predictors, generator(seed, "impute", arm))
        survival_rng = generator(seed, "impute survival", arm)
        for copy, state in zip(completed, chain.states(), strict=False):
            counted.done += 1
            if with_survival:
                state |= chain.survival(survival_rng)
            for name, drawn in state.items():
                if name not in helpers:
                    drawn.conditional.write(copy.study, drawn.response)
            if study.visits and replayed is not None:
                if own_draws := [state[name] for name in study.measurements(replayed) if name in state]:
                    copy.replays[arm] = Replay(own_draws[-1], None, tuple(own_draws[:-1]))
            elif replayed in state:
                copy.replays[arm] = chain.replay(state, str(replayed))
    return completed


def _varies_enough(study: Study, name: str, rows: Ints) -> bool:
    """A helper may be measured in some arms only, as adherence is."""
    values = study.columns[name][rows]
    return bool(study.counts[rows] @ ~is_absent(values) >= FEWEST_OBSERVED) and not is_constant(values)
