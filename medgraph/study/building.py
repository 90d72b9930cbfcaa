"""A frame and the user's roles become a study."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medgraph.core import limits
from medgraph.core.errors import MedgraphError, check_choice, quoted
from medgraph.core.notes import Note
from medgraph.core.options import DEFAULT
from medgraph.core.phrases import counted
from medgraph.reading.frames import with_clean_names
from medgraph.study import suitability
from medgraph.study.roles import ColumnNames, Roles, resolve_roles
from medgraph.study.rows import counted_rows, eligible_rows, notes_from_reading, participants
from medgraph.study.study import Contrast, Study, columns_in_use
from medgraph.study.variables import (
    ABSENT,
    UnusableColumn,
    Variable,
    has_plain_event,
    is_absent,
    is_constant,
    numbers_of,
    with_levels,
)

FEWEST_OBSERVATIONS = 10
Encoded = tuple[Variable, NDArray[Any]]


def build_study(data: object, given: Mapping[str, Any], *, mediators: object = None) -> Study:
    """`given` holds the roles and `missing`, among any other keywords of a public function."""
    missing = given.get("missing", DEFAULT.missing)
    check_choice("missing", missing, ("impute", "drop"))
    frame = with_clean_names(data)
    notes = notes_from_reading(frame)
    roles, by_pattern = resolve_roles(ColumnNames(frame.columns), given, mediators)
    in_use = len(roles.baseline) + len(roles.confounders) + len(roles.candidates)
    limits.check(len(frame) * in_use, limits.VALUES, "values (rows x columns in use)", "Name fewer candidates.")
    frame, counts = counted_rows(frame, roles.count, notes)
    frame, counts = eligible_rows(frame, counts, roles.eligible, notes)

    treatment, dose = _treatment(frame, roles)
    assigned = ~is_absent(dose)
    if not assigned.all():
        notes.append(Note("no_treatment", n=counts[~assigned].sum(), treatment=treatment.name))
        frame, counts, dose = frame[assigned], counts[assigned], dose[assigned]
    series = {str(name): column for name, column in frame.items()}
    if given.get("id") is None:
        explained = {roles.treatment, roles.outcome, roles.count, roles.time, *roles.baseline, *roles.confounders}
        explained |= set(roles.candidates) - by_pattern
        suitability.ask_about_repeats({name: column for name, column in series.items() if name not in explained}, dose)
    arms = dose if treatment.levels else np.zeros(len(dose), np.int16)

    roles, exposures = _exposures(roles)
    encoded: dict[str, Encoded] = {treatment.name: (treatment, dose)}
    set_aside: dict[str, Note] = {}
    by_arm = [np.flatnonzero(arms == arm) for arm in range(len(treatment.levels) or 1)]
    screened = set(roles.candidates) if mediators is None else by_pattern
    for name in [*roles.baseline, *roles.confounders, *roles.candidates, *filter(None, [roles.outcome])]:
        try:
            variable, column = roles.encode(series[name])
        except UnusableColumn as error:
            if name not in by_pattern:
                raise
            set_aside[name] = error.reason
            continue
        absence = suitability.absence(column, counts, arms, treatment)
        if name in screened:
            identifier = name in by_pattern and name not in roles.types and suitability.is_identifier(name, column)
            reason = Note("identifier") if identifier else absence
            if reason := reason or suitability.lack_of_variation(column, by_arm, treatment, dose):
                set_aside[name] = reason
                continue
        elif absence:
            suitability.refuse_absence(name, absence, missing)
        encoded[name] = replace(variable, exposure=exposures.get(name)), column
    roles = replace(roles, candidates=tuple(name for name in roles.candidates if name not in set_aside))
    if roles.outcome is not None:
        encoded[roles.outcome] = _with_event(*encoded[roles.outcome], roles)
    elif roles.event is not None:
        raise MedgraphError("event says which level of the outcome counts, so name the outcome too.")
    _add_exposures(frame, roles, encoded, notes)

    variables = {name: variable for name, (variable, _) in encoded.items()}
    columns = {name: encoded[name][1] for name in columns_in_use(roles, variables)}
    study = Study(
        roles,
        variables,
        columns,
        counts,
        weights=counts,
        cluster=participants(frame, roles.id, counts),
        set_aside=set_aside,
        notes=tuple(notes),
    )
    if study.incomplete:
        study = replace(study, missing_counts=study.count_missing())
        study = _complete_cases(study) if missing == "drop" else study
    return checked(replace(study, contrasts=_contrasts(study))).collapsed()


def checked(study: Study) -> Study:
    """The study, if enough is left of it to analyse. Adjusting for a constant is no adjustment, so those go."""
    if study.n < FEWEST_OBSERVATIONS or study.n_participants < FEWEST_OBSERVATIONS:
        people = "" if study.cluster is None else f" of {counted(study.n_participants, 'participant')}"
        held = counted(study.n, "observation") + people
        raise MedgraphError(f"The data hold {held}; medgraph needs at least {FEWEST_OBSERVATIONS}.")
    roles = study.roles
    for arm, size in study.arm_sizes().items():
        if size < 2:
            raise MedgraphError(
                f"The arm {roles.treatment} = {arm} has {counted(size, 'observation')}. Check its spelling."
            )
    if roles.outcome is not None:
        outcome, column = study.variables[roles.outcome], study.columns[roles.outcome]
        if not np.any(column == 1) if outcome.type == "survival" else is_constant(column):
            raise MedgraphError(f"The outcome '{roles.outcome}' never varies, so there is no effect to estimate.")
    idle = [name for name in (*roles.baseline, *roles.confounders) if is_constant(study.columns[name])]
    if not idle:
        return study
    kept = {role: tuple(n for n in getattr(roles, role) if n not in idle) for role in ("baseline", "confounders")}
    return replace(study.with_roles(**kept), notes=(*study.notes, Note("constant_adjusters", names=idle)))


def _treatment(frame: pd.DataFrame, roles: Roles) -> Encoded:
    variable, column = roles.encode(frame[roles.treatment])
    if is_constant(column):
        raise MedgraphError(
            f"The treatment '{variable.name}' is the same in every row, so there is nothing to compare."
        )
    if not variable.levels:
        return replace(variable, type="continuous"), column
    limits.check(len(variable.levels), limits.ARMS, "arms", "Group them, or declare the treatment continuous.")
    control = 0 if roles.control is None else variable.code_of(roles.control, "control")
    if roles.control is None and roles.treated is not None and variable.code_of(roles.treated, "treated") == 0:
        control = 1
    variable = replace(variable, type="binary" if len(variable.levels) == 2 else "nominal")
    return with_levels(variable, column, [control, *(arm for arm in range(len(variable.levels)) if arm != control)])


def _contrasts(study: Study) -> tuple[Contrast, ...]:
    treatment, roles = study.treatment, study.roles
    if treatment.levels:
        arms = (
            range(1, len(treatment.levels)) if roles.treated is None else [treatment.code_of(roles.treated, "treated")]
        )
        contrasts = [Contrast(0, arm, f"{treatment.levels[arm]} vs {treatment.levels[0]}") for arm in arms]
    else:
        dose = study.columns[treatment.name]
        low, high = np.quantile(dose, [0.25, 0.75], weights=study.weights, method="inverted_cdf")
        if low == high:
            low, high = dose.min(), dose.max()
        try:
            low = float(low if roles.control is None else roles.control)
            high = float(high if roles.treated is None else roles.treated)
        except (TypeError, ValueError):
            low = high = np.nan
        if not np.isfinite([low, high]).all():
            raise MedgraphError(f"'{treatment.name}' is continuous, so control and treated must be numbers.")
        contrasts = [Contrast(low, high, f"{high:g} vs {low:g}")]
    if contrasts[0].control == contrasts[0].treated:
        raise MedgraphError(f"control and treated are the same value of '{treatment.name}'. Give two values.")
    return tuple(contrasts)


def _exposures(roles: Roles) -> tuple[Roles, dict[str, str]]:
    """The column of exposure for each variable that has one. A time or an offset declares its variable's type."""
    types = dict(roles.types)
    exposures = dict(roles.offset) if isinstance(roles.offset, Mapping) else {}
    if isinstance(roles.offset, str):
        count_columns = [name for name in roles.candidates if types.get(name) == "count"]
        if roles.outcome is not None and (types.get(roles.outcome) == "count" or not count_columns):
            count_columns = [roles.outcome]
        exposures = dict.fromkeys(count_columns, roles.offset)
        if not count_columns:
            raise MedgraphError("offset is a count's exposure, but no column is a count. Declare one with types.")
    for name in exposures:
        if types.setdefault(name, "count") != "count":
            raise MedgraphError(f"offset is a count's exposure, but '{name}' is declared {types[name]}.")
    if roles.time is not None:
        if roles.outcome is None or types.setdefault(roles.outcome, "survival") not in ("survival", "count"):
            raise MedgraphError("time is the follow-up of a survival or count outcome. Name its status as the outcome.")
        exposures[roles.outcome] = roles.time
    for name, kind in types.items():
        if kind == "survival" and (name != roles.outcome or roles.time is None):
            raise MedgraphError(f"To analyse '{name}' as survival, make it the outcome and name its follow-up as time.")
    return replace(roles, types=types), exposures


def _with_event(variable: Variable, column: NDArray[Any], roles: Roles) -> Encoded:
    if variable.type not in ("binary", "survival"):
        if roles.event is not None:
            raise MedgraphError(f"event is for a two-level outcome, but '{variable.name}' is {variable.type}.")
        return variable, column
    if len(variable.levels) == 1:
        everyone = roles.event is not None or variable.levels[0] == 1
        if variable.type == "survival" and everyone:  # nobody was censored
            return replace(variable, levels=("censored", *variable.levels)), np.where(column == 0, 1, column)
        return variable, column
    if roles.event is None:
        if variable.type == "survival" and not has_plain_event(variable):
            raise MedgraphError(
                f"Which of {quoted(variable.levels)} in '{variable.name}' is the event? Say so with event."
            )
        return variable, column
    event = variable.code_of(roles.event, "event")
    return with_levels(variable, column, [1 - event, event])


def _add_exposures(frame: pd.DataFrame, roles: Roles, encoded: dict[str, Encoded], notes: list[Note]) -> None:
    for name, (variable, column) in list(encoded.items()):
        source = variable.exposure
        if source is None:
            continue
        amount = numbers_of(frame[source], f"The exposure of '{name}'", roles.missing_codes_of(source) or ())
        survival = variable.type == "survival"
        if np.any(amount < 0) or (not survival and np.any((amount == 0) & (column > 0))):
            raise MedgraphError(f"Column '{source}' is the exposure of '{name}', so it must be above zero.")
        unknown = np.isnan(amount) if survival else ~(amount > 0)
        if unknown.all() or not np.nanmax(amount) > 0:
            raise MedgraphError(f"Column '{source}' is the exposure of '{name}', but has no value above zero.")
        if np.any(unknown & ~is_absent(column)):
            notes.append(Note("no_exposure", name=name, exposure=source, or_zero=not survival))
        blank = ABSENT if survival else np.nan
        encoded[name] = variable, np.where(unknown, blank, column).astype(column.dtype)
        # The filler serves only rows whose own value is missing.
        encoded[source] = Variable(source, "continuous"), np.where(unknown, np.median(amount[~unknown]), amount)


def _complete_cases(study: Study) -> Study:
    complete = ~np.any([is_absent(study.columns[name]) for name in study.incomplete], axis=0)
    if not complete.any():
        raise MedgraphError('No row is complete, so missing="drop" leaves nothing. Use the default, or fewer columns.')
    note = Note("dropped_incomplete", n=study.counts[~complete].sum(), total=study.n)
    kept = study.rows(complete).without_empty_levels()
    return replace(kept, notes=(*study.notes, note))
