"""A survival status that is missing where the follow-up is known.

The time says much about the status, and may be why it is missing. So the status is imputed as a category, given it.
"""

from dataclasses import replace

import numpy as np

from medgraph.core.arrays import Flags
from medgraph.study.study import Helper, Study
from medgraph.study.variables import Variable, is_absent

PIECES = (0.0, 0.25, 0.5, 0.75)  # where the line in the time's rank may bend


def _untimed(study: Study) -> Flags:
    time = study.variables[str(study.variables[study.roles.outcomes[0]].exposure)]
    return study.columns[time.name] == time.filler


def has_timed_gaps(study: Study) -> bool:
    """Whether the outcome is survival, and most of those who lack its status have a time."""
    outcome = str(study.roles.outcome)
    if study.visits or outcome not in study.incomplete or study.variables[outcome].type != "survival":
        return False
    return bool(np.mean(_untimed(study)[is_absent(study.columns[outcome])]) < 0.5)


def with_status_as_category(study: Study) -> Study:
    """For imputation. Its helpers let the status follow the time, and differ where the study ended."""
    status = study.variables[study.roles.outcomes[0]]
    times = study.columns[str(status.exposure)]
    ranks = np.searchsorted(np.sort(times), times) / len(times)
    columns = {f"{status.exposure} beyond quantile {start}": np.maximum(ranks - start, 0) for start in PIECES}
    columns[f"{status.exposure} at its end"] = (times == times.max()) * 1.0
    helpers = {name: Helper(Variable(name, "continuous"), values) for name, values in columns.items()}
    category = replace(status, type="nominal" if status.competing else "binary", exposure=None)
    return replace(study, variables={**study.variables, status.name: category}, helpers={**study.helpers, **helpers})


def without_untimed(completed: Study, observed: Study) -> Study:
    """Those who lack the time too are censored at time zero, and so add nothing to the outcome's model."""
    status, untimed = observed.variables[observed.roles.outcomes[0]], _untimed(observed)
    zeroed = {name: completed.columns[name] * ~untimed for name in (status.name, str(status.exposure))}
    return replace(
        completed, variables=observed.variables, helpers=observed.helpers, columns={**completed.columns, **zeroed}
    )
