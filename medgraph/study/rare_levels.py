"""Levels that so few people hold that their names could say who they are."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medgraph.core.errors import MedgraphError
from medgraph.study.roles import ColumnNames, as_list
from medgraph.study.study import Study
from medgraph.study.variables import CENSORED, Variable

FEWEST_PEOPLE = 5


def rare_levels(study: Study, given: Mapping[str, Any]) -> dict[str, list[int]]:
    """By column, the codes of the rare levels that neither the roles nor the options in `given` name."""
    found = {}
    for name, variable in study.variables.items():
        if _has_named_categories(variable) and name not in study.roles.levels:
            rare = set(np.flatnonzero(_people_by_level(study, name) < FEWEST_PEOPLE).tolist())
            if rare and (undeclared := rare - _declared_codes(study, variable, given)):
                found[name] = sorted(undeclared)
    return found


def _has_named_categories(variable: Variable) -> bool:
    """The steps of an ordered scale, and a plain 0 and 1, are not anybody's words."""
    if variable.type in ("binary", "survival"):
        return any(isinstance(level, str) and level != CENSORED for level in variable.levels)
    return variable.type == "nominal"


def _people_by_level(study: Study, name: str) -> NDArray[Any]:
    codes, n_levels = study.columns[name].astype(np.int64), len(study.variables[name].levels)
    known = codes >= 0
    if study.person is None:
        return np.bincount(codes[known], study.counts[known], n_levels)
    pairs = np.unique(study.person[known].astype(np.int64) * n_levels + codes[known])  # of a person and a level
    return np.bincount(pairs % n_levels, minlength=n_levels)


def _declared_codes(study: Study, variable: Variable, given: Mapping[str, Any]) -> set[int]:
    roles, name = study.roles, variable.name
    values = []
    if name == roles.treatment:
        values += [roles.control, roles.treated, given.get("arm")]
    if name in roles.outcomes:
        values.append(roles.events.get(name))
        if variable.type == "survival":
            values += [CENSORED, *roles.censored]
    held = given.get("mediator_value")
    if name in roles.candidates and not isinstance(held, Mapping):
        values.append(held)
    for setting in (held, *as_list(given.get("structural_zeros"))):
        if isinstance(setting, Mapping):
            values += [value for column, value in setting.items() if ColumnNames([name]).find(column)]

    terms = list(_keys_within(given.get("priors")))
    codes = {code for code, level in enumerate(variable.levels) if any(f"{name}[{level}]" in term for term in terms)}
    for value in values:
        if value is not None:
            with suppress(MedgraphError):  # the stage that takes a wrong value refuses it
                codes.add(variable.code_of(value, "level"))
    return codes


def _keys_within(setting: Any) -> Iterator[str]:
    """At any depth of dictionaries, Series and DataFrames."""
    if hasattr(setting, "items"):
        for key, value in setting.items():
            yield str(key)
            yield from _keys_within(value)
