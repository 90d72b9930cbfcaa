"""The outcome's event, and the follow-up or exposure that goes with a survival status or a count."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError, quoted
from medgraph.core.notes import Note
from medgraph.study.columns import Column
from medgraph.study.meanings import beside_yes_and_no, event_of
from medgraph.study.questions import answer
from medgraph.study.roles import Roles
from medgraph.study.statuses import censored_codes, nobody_censored, with_causes
from medgraph.study.variables import ABSENT, CENSORED, Variable, is_absent, with_levels


def with_exposures(roles: Roles) -> tuple[Roles, dict[str, str]]:
    """The column of exposure for each variable that has one. A time or an offset declares its variable's type."""
    types = dict(roles.types)
    exposures = dict(roles.offset) if isinstance(roles.offset, Mapping) else {}
    if isinstance(roles.offset, str):
        count_columns = [name for name in roles.candidates if types.get(name) == "count"]
        if declared := [name for name in roles.outcomes if types.get(name) == "count"]:
            count_columns = declared
        elif not count_columns and not roles.other_outcomes:
            count_columns = list(roles.outcomes)
        exposures = dict.fromkeys(count_columns, roles.offset)
        if not count_columns:
            raise MedgraphError("offset is a count's exposure, but no column is a count. Declare one with types.")
    for name in exposures:
        if types.setdefault(name, "count") != "count":
            raise MedgraphError(f"offset is a count's exposure, but '{name}' is declared {types[name]}.")
    for name, time in roles.times.items():
        if types.setdefault(name, "survival") not in ("survival", "count"):
            raise MedgraphError("time is the follow-up of a survival or count outcome. Name its status as the outcome.")
        exposures[name] = time
    for name, kind in types.items():
        if kind == "survival" and name not in roles.times:
            raise MedgraphError(f"To analyse '{name}' as survival, make it the outcome and name its follow-up as time.")
    if roles.censored and "survival" not in types.values():
        raise MedgraphError(
            "censored is for the status of a survival outcome. Name its follow-up with time (--time), or leave it out."
        )
    return replace(roles, types=types), exposures


def with_event(column: Column, roles: Roles) -> Column:
    """A two-level outcome or a survival status, with its event second."""
    variable, values, _ = column
    named = roles.events.get(variable.name)
    if variable.type not in ("binary", "survival"):
        name = variable.name
        if variable.type == "nominal" and name not in roles.types and (others := beside_yes_and_no(variable)):
            raise MedgraphError(
                f"The outcome '{name}' is a yes or no, but holds {quoted(variable.levels)}. Spell each answer one way, "
                f"and declare any that means no answer, as in {answer('missing_codes', name, others[-1:])}. "
                f"If all are levels of their own, say {answer('types', name, 'nominal')}."
            )
        if named is not None:
            raise MedgraphError(
                f"event is for a two-level outcome, but '{name}' is {variable.type}. Leave event out, recode the "
                "column, or declare the values that mean no answer with missing_codes (--missing-codes)."
            )
        return column
    timed = variable.type == "survival"
    if timed and (variable.competing or censored_codes(variable, roles.censored) or nobody_censored(variable, roles)):
        return with_causes(column, roles)
    if len(variable.levels) == 1 and timed and (named is not None or event_of(variable) == 0):
        # Nobody was censored.
        return Column(replace(variable, levels=(CENSORED, *variable.levels)), np.where(values == 0, 1, values))
    if len(variable.levels) != 2:
        return column
    if named is not None:
        event = variable.code_of(named, "event")
    else:
        event = 1 if variable.name in roles.levels and not timed else event_of(variable) or 0
    return Column(*with_levels(variable, values, [1 - event, event]))


def with_exposure(column: Column, source: str, amount: Floats, notes: list[Note]) -> tuple[Column, Column]:
    """The variable, missing wherever its exposure is unknown, and the exposure."""
    variable, values, _ = column
    name, survival = variable.name, variable.type == "survival"
    if np.any(amount < 0) or (not survival and np.any((amount == 0) & (values > 0))):
        raise MedgraphError(
            f"Column '{source}' is the exposure of '{name}', so it must be above zero. Correct it, or declare a code "
            f'for no answer with missing_codes (--missing-codes "{source}={np.nanmin(amount):g}").'
        )
    unknown = np.isnan(amount) if survival else ~(amount > 0)
    if unknown.all() or not np.nanmax(amount) > 0:
        raise MedgraphError(f"Column '{source}' is the exposure of '{name}', but has no value above zero.")
    if np.any(unknown & ~is_absent(values)):
        notes.append(Note("no_exposure", name=name, exposure=source, or_zero=not survival))
    values = np.where(unknown, ABSENT if survival else np.nan, values).astype(values.dtype)
    # The filler serves only rows whose own value is missing.
    filler = float(np.nextafter(np.median(amount[~unknown]), np.inf))  # so that it can be told from a real value
    exposure = Column(Variable(source, "continuous", filler=filler), np.where(unknown, filler, amount))
    return Column(replace(variable, exposure=source), values), exposure
