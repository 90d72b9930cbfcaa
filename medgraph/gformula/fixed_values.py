"""Where the controlled direct effect holds the mediators."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from medgraph.core.arrays import moments
from medgraph.core.errors import MedgraphError, nearest
from medgraph.study.study import Study


def fixed_values(study: Study, given: Any) -> tuple[float, ...]:
    """For each mediator: by default its first level, or its mean."""
    names = study.roles.candidates
    if not isinstance(given, Mapping):
        if given is not None and len(names) > 1:
            raise MedgraphError("With several mediators, mediator_value takes a dictionary by mediator.")
        given = dict.fromkeys(names, given)
    for name in given:
        if name not in names:
            raise MedgraphError(f"mediator_value names '{name}', which is not a mediator. {nearest(name, names)}")
    values = []
    for name in names:
        variable, value = study.variables[name], given.get(name)
        if variable.levels:
            values.append(0.0 if value is None else float(variable.code_of(value, "mediator_value")))
        elif value is None:
            mean = moments(study.columns[name], study.weights)[0]
            values.append(float(round(mean)) if variable.type == "count" else mean)
        elif isinstance(value, bool) or not isinstance(value, numbers.Real) or not np.isfinite(float(value)):
            raise MedgraphError(f"mediator_value is {value!r}, but '{name}' is {variable.type}, so give a number.")
        elif variable.type == "count" and (float(value) < 0 or value != round(float(value))):
            raise MedgraphError(f"mediator_value is {value!r}, but '{name}' is a count, so give a whole number.")
        else:
            values.append(float(value))
    return tuple(values)
