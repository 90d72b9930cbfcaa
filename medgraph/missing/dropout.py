"""Which missing measurements need imputing, where people are followed over visits.

Each model is fitted on those who are still there, so what is missing after a person's last value needs none. That is
valid if leaving depends only on the modelled history. A gap before a later value has to be filled.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from medgraph.core.arrays import Flags
from medgraph.regression.specification import causal_order
from medgraph.study.intervals import with_intervals
from medgraph.study.study import Helper, Study
from medgraph.study.variables import ABSENT, Variable, is_absent


def after_leaving(study: Study, responses: Sequence[str]) -> dict[str, Flags]:
    """For each response, given in causal order, the people who have no value of it or of any later one."""
    absent = np.array([is_absent(study.columns[name]) for name in responses])
    return dict(zip(responses, np.logical_and.accumulate(absent[::-1])[::-1], strict=True))


def with_gaps(study: Study, responses: Sequence[str]) -> list[str]:
    """The variables that a model needs, but that some of its people lack."""
    left = after_leaving(study, responses)
    gappy = [name for name in responses if np.any(study.gaps(name) & ~left[name])]
    return [*(name for name in study.incomplete if name in study.roles.baseline), *gappy]


def imputed_for_shift(study: Study) -> list[str]:
    """The columns whose missing values can be shifted: any with gaps, and an outcome that dropouts lack."""
    if not study.visits:
        return list(study.incomplete)
    outcome = study.variables[str(study.roles.outcome)]
    names = with_gaps(study, list(causal_order(study)))
    if outcome.type != "survival" and outcome.name in study.incomplete:
        names.append(outcome.name)
    return list(dict.fromkeys(study.variables[name].column for name in names))


def by_interval(study: Study) -> dict[str, Helper]:
    """The event and the time at risk in each interval, since a measurement bears most on the one that follows it."""
    cut, helpers = with_intervals(study, None), {}
    for name in cut.measurements(str(study.roles.outcome)) if cut is not study else ():
        parts = {"event": 1.0 * (cut.columns[name] == 1), "time": cut.columns[str(cut.variables[name].exposure)]}
        for part, values in parts.items():
            label = f"{name}\0{part}"  # no column can have this name
            helpers[label] = Helper(Variable(label, "continuous"), values)
    return helpers


def emptied_after_leaving(completed: Study, observed: Study, responses: Sequence[str]) -> Study:
    columns = dict(completed.columns)
    for name, has_left in after_leaving(observed, responses).items():
        column = columns[name]
        columns[name] = np.where(has_left, np.nan if column.dtype.kind == "f" else ABSENT, column).astype(column.dtype)
    return replace(completed, columns=columns)
