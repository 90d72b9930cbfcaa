"""Follow-up, cut at the visits: a survival outcome becomes one variable for each interval, known for those at risk."""

from dataclasses import replace

import numpy as np

from medgraph.study.study import Study
from medgraph.study.variables import ABSENT, Variable


def with_intervals(study: Study, horizon: float | None) -> Study:
    """The intervals that start before the horizon and hold an event. The last one keeps the outcome's name.

    An interval follows the measurements at its start, and its time is counted from there.
    """
    if not study.visits or (outcome := study.variables[str(study.roles.outcome)]).type != "survival":
        return study
    status, time = study.columns[outcome.name], study.columns[str(outcome.exposure)]
    places = sorted({variable.visit for variable in study.variables.values() if variable.visit is not None})
    starts = {-1: 0.0} | {place: float(study.visits[place]) for place in places}
    ends = dict(zip(starts, [*list(starts.values())[1:], np.inf], strict=True))
    # An event at the very start belongs to the first interval that has any length.
    at_risk = {place: (status >= 0) & ((time > start) | (start == 0)) for place, start in starts.items()}
    kept = [
        place
        for place, start in starts.items()
        if start < min(ends[place], horizon or np.inf)
        and np.any(at_risk[place] & (status == 1) & (time <= ends[place]))
    ] or [max(place for place, start in starts.items() if start == 0)]
    variables, columns = dict(study.variables), dict(study.columns)
    del variables[outcome.name]
    for place in kept:
        start, end, is_last = starts[place], ends[place], place == kept[-1]
        if is_last and (horizon or np.inf) > end:  # the later intervals hold no event
            end = np.inf
        name = outcome.name if is_last else f"{outcome.name} from time {start:g}"
        spent = f"{outcome.exposure} from {start:g}"
        variables[name] = replace(
            outcome, name=name, exposure=spent, repeats=outcome.name, visit=place, interval=(start, end)
        )
        variables[spent] = Variable(spent, "continuous")
        columns[name] = np.where(at_risk[place], status * (time <= end), ABSENT).astype(status.dtype)
        columns[spent] = np.clip(time, start, end) - start
    return replace(study, variables=variables, columns=columns)
