"""A frame and the user's roles become a study."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from medgraph.core import limits
from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError, check_choice
from medgraph.core.notes import Note
from medgraph.core.options import DEFAULT
from medgraph.core.phrases import counted
from medgraph.reading.frames import is_wide, numeric_columns, with_plain_columns
from medgraph.reading.labels import MOST_ORDINAL_LEVELS
from medgraph.study.assembly import Assembly
from medgraph.study.columns import Column, ColumnReader, FileLabels, opened
from medgraph.study.compared_arms import with_note_on_arms
from medgraph.study.crossover import crossover_roles
from medgraph.study.dependence import FEWEST_OBSERVATIONS, is_covered, repeated_units, unit_question, weights_question
from medgraph.study.exclusion import without_excluded
from medgraph.study.helpers import read_helpers
from medgraph.study.labels import shown_names
from medgraph.study.meanings import control_of
from medgraph.study.names import may_name_units
from medgraph.study.no_treatment import frequency_question
from medgraph.study.outcomes import with_exposures
from medgraph.study.questions import Questions
from medgraph.study.restated import set_aside_restatements, without_restatements
from medgraph.study.roles import ColumnNames, Roles, resolve_roles, spare_candidates
from medgraph.study.rows import counted_rows, eligible_rows
from medgraph.study.sampling_design import (
    Groups,
    assigned_units,
    read_groups,
    relative_weights,
    weighted_rows,
    with_checked_design,
)
from medgraph.study.schedule import is_followed, schedule_of, with_treatment_on_every_row
from medgraph.study.study import Contrast, Study, columns_in_use
from medgraph.study.variables import Variable, is_absent, is_constant, level_key, with_levels, without_unit
from medgraph.study.visits import one_row_each


class Request(NamedTuple):
    """The opened frame and the checked roles, before any column is read."""

    frame: pd.DataFrame
    file: FileLabels
    notes: list[Note]
    column_names: ColumnNames
    roles: Roles
    unnamed: set[str]  # the columns that only a pattern brought in
    n_left_out: int = 0  # the candidates of an array that a pre-screen took out of the frame


def build_study(data: object, given: Mapping[str, Any]) -> Study:
    """`given` holds the roles and `missing`, among any other keywords of a public function."""
    return assembled(requested(data, given), given)


def requested(data: object, given: Mapping[str, Any]) -> Request:
    check_choice("missing", given.get("missing", DEFAULT.missing), ("impute", "drop"))
    frame, file, notes = opened(data)
    column_names = ColumnNames(frame.columns.tolist())
    roles, unnamed = resolve_roles(column_names, given)
    return Request(frame, file, notes, column_names, roles, unnamed)


def assembled(request: Request, given: Mapping[str, Any], keep_rows: bool = False) -> Study:
    """With `keep_rows`, equal rows stay apart, and the study says where in the frame each came from."""
    frame, file, notes, column_names, roles, unnamed, n_left_out = request
    missing, notes = given.get("missing", DEFAULT.missing), list(notes)
    by_pattern = unnamed - set(roles.auxiliary)
    mediators = given.get("mediator")
    roles, exposures = with_exposures(roles)
    modelled = [*roles.baseline, *roles.confounders, *roles.candidates]
    limits.check(len(modelled) + len(roles.auxiliary), limits.COLUMNS_IN_USE, "columns in use", "Name fewer.")
    limits.check(len(frame) * len(modelled), limits.VALUES, "values (rows x columns in use)", "Name fewer candidates.")
    in_use = [roles.treatment, *roles.outcomes, *modelled] if roles.has_treatment else modelled
    if not in_use:
        raise MedgraphError("No column is left to search among.")
    reader, questions = ColumnReader(roles, file), Questions()

    spare = [] if mediators is None else spare_candidates(column_names, given, roles)
    if is_wide(frame):
        frame = _without_idle_numbers(frame, roles, [*in_use, *exposures.values(), *spare[: limits.COLUMNS_IN_USE]])
    if len(column_names.names) > limits.WIDE:  # opening it left the numbers as they were
        frame = with_plain_columns(frame)
    frame, counts = counted_rows(frame, roles.count, in_use, notes)
    if not roles.has_treatment:
        questions.ask(frequency_question(notes, by_pattern - set(roles.types)))
    if roles.count is not None and roles.types.get(roles.count) != "count":
        questions.ask(weights_question(frame, counts, roles.count, in_use))
        if questions:  # such counts would make every other doubt look certain
            counts = np.ones(len(frame))
    frame = without_excluded(frame, roles, notes)
    sample, sample_counts = frame.reset_index(drop=True), counts
    frame = sample
    with questions.gathering():
        frame, counts = eligible_rows(frame, counts, roles.eligible, notes)
    frame, counts = weighted_rows(frame, counts, roles.weights, notes)
    if by_visit := is_followed(frame, roles):
        frame = with_treatment_on_every_row(frame, roles)
    # With one arm in place of a treatment that cannot be read, the other columns still get their questions.
    treatment = Column(Variable(roles.treatment, "binary", ("",)), np.zeros(len(frame), np.int16))
    if roles.has_treatment:
        with questions.gathering():
            treatment = _treatment(frame[roles.treatment], counts, roles, reader, questions)
    assigned = ~is_absent(treatment.values)
    if not assigned.all():
        notes.append(Note("no_treatment", n=counts[~assigned].sum(), treatment=roles.treatment))
        frame, counts = frame[assigned], counts[assigned]
        treatment = Column(treatment.variable, treatment.values[assigned])

    cells = {str(name): column for name, column in frame.items()}
    units, groups = [] if roles.id is None else [roles.id], Groups()
    with questions.gathering():
        groups = read_groups(sample, sample_counts, frame.index.to_numpy(), roles, notes)
    if given.get("id") is None:
        explained = {roles.count, roles.cluster, roles.strata, roles.weights, *exposures.values(), *in_use} - by_pattern
        units = repeated_units(cells, explained, treatment.values, groups.cluster)
        questions += [unit_question(cells[name]) for name in units if not is_covered(cells[name], groups.cluster)]
    with questions.gathering():
        roles = crossover_roles(roles, treatment.values, groups.person)

    assembly = Assembly(cells, counts, roles, reader, treatment, missing, questions, notes, by_visit)
    screened = set(roles.candidates) if mediators is None else by_pattern
    assembly.read_variables(by_pattern, screened, n_left_out)
    assembly.ask_about_categories(assigned_units(groups.cluster, groups.person, treatment.values))
    assembly.add_exposures(exposures, units)
    set_aside_restatements(assembly, screened, groups.cluster, n_left_out)
    helpers = {}
    if missing == "impute" and (by_visit or any(is_absent(each.values).any() for each in assembly.columns.values())):
        limits.check(len(spare), limits.COLUMNS_IN_USE, "candidates to impute from", "Name fewer, or none.")
        helpers = read_helpers(assembly, spare, unnamed)
        helpers = without_restatements(assembly, helpers, set(roles.auxiliary) - unnamed, groups.cluster)
    questions.raise_any()

    roles = replace(roles, candidates=tuple(name for name in roles.candidates if name not in assembly.set_aside))
    variables = {name: assembly.columns[name].variable for name in assembly.columns}
    names = columns_in_use(roles, variables)
    sampling_weights = relative_weights(frame, roles.weights)
    study = Study(
        roles,
        {name: variables[name] for name in names},
        {name: assembly.columns[name].values for name in names},
        counts,
        weights=counts if sampling_weights is None else counts * sampling_weights,
        **groups._asdict(),
        sampling_weights=sampling_weights,
        labels=shown_names(column_names, file.labels, given.get("labels"), [*names, *assembly.set_aside, *helpers]),
        set_aside=assembly.set_aside,
        notes=tuple(notes),
        helpers=helpers,
        source_rows=frame.index.to_numpy() if keep_rows else None,
    )
    if by_visit:
        study = one_row_each(study, schedule_of(frame, roles), roles.candidates if mediators is None else by_pattern)
    if study.incomplete:
        study = replace(study, missing_counts=study.count_missing())
        study = _complete_cases(study) if missing == "drop" else study
    study = checked(replace(study, contrasts=_contrasts(study) if study.has_treatment else ()))
    study = with_note_on_arms(study) if mediators is None else study
    return with_checked_design(study).collapsed().with_scaled_weights()


def _without_idle_numbers(frame: pd.DataFrame, roles: Roles, in_use: list[str]) -> pd.DataFrame:
    """An array that has no role is not searched for repeated participants, except by its columns' names."""
    design = [roles.count, roles.id, roles.visit, roles.cluster, roles.strata, roles.weights, roles.eligible]
    needed = {*in_use, *design, *roles.auxiliary}
    is_idle = numeric_columns(frame) & [not (name in needed or may_name_units(name)) for name in frame.columns.tolist()]
    return frame.loc[:, ~is_idle] if is_idle.sum() > limits.WIDE else frame


def checked(study: Study) -> Study:
    """The study, if enough is left of it to analyse. Adjusting for a constant is no adjustment, so those go."""
    if study.has_clusters and study.n_participants < FEWEST_OBSERVATIONS:
        raise MedgraphError(
            f"The data hold {counted(study.n_participants, 'cluster')} of '{study.roles.cluster}', and an honest "
            f"interval needs at least {FEWEST_OBSERVATIONS}. If each holds both arms, adjust for it as baseline "
            "instead. If clusters are numbered anew in each stratum, give strata (--strata) too."
        )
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
    for name in roles.outcomes:
        outcome, column = study.variables[name], study.columns[name]
        if not np.any(column == 1) if outcome.type == "survival" else is_constant(column):
            raise MedgraphError(f"The outcome '{name}' never varies, so there is no effect to estimate.")
    idle = [name for name in (*roles.baseline, *roles.confounders) if is_constant(study.columns[name])]
    if not idle:
        return study
    kept = {role: tuple(n for n in getattr(roles, role) if n not in idle) for role in ("baseline", "confounders")}
    return replace(study.with_roles(**kept), notes=(*study.notes, Note("constant_adjusters", names=idle)))


def _treatment(cells: pd.Series, counts: Floats, roles: Roles, reader: ColumnReader, questions: Questions) -> Column:
    variable, values, doubts = reader.read(cells, counts, is_arm=True)
    if variable.type == "continuous" and variable.name not in roles.types and _are_doses(values, roles):
        variable, values, doubts = reader.read(cells, counts, kind="nominal", is_arm=True)
    questions += doubts
    if is_constant(values):
        raise MedgraphError(
            f"The treatment '{variable.name}' is the same in every row, so there is nothing to compare."
        )
    if not variable.levels:
        questions.ask(reader.category_question(Column(variable, values), counts))
        return Column(replace(variable, type="continuous"), values)
    limits.check(len(variable.levels), limits.ARMS, "arms", "Group them, or declare the treatment continuous.")
    arms, control = list(range(len(variable.levels))), 0
    with questions.gathering():
        if roles.control is not None:
            control = variable.code_of(roles.control, "control")
        else:
            treated = None if roles.treated is None else variable.code_of(roles.treated, "treated")
            free = [arm for arm in arms if arm != treated]
            control = free[0]
            if len(free) > 1 and variable.name not in roles.levels:
                choices = replace(variable, levels=tuple(variable.levels[arm] for arm in free))
                control = free[control_of(choices)]
    variable = replace(variable, type="binary" if len(arms) == 2 else "nominal")
    return Column(*with_levels(variable, values, [control, *(arm for arm in arms if arm != control)]))


def _are_doses(values: Floats, roles: Roles) -> bool:
    """A few values are arms, whole or not, unless the user compares others."""
    doses = set(np.unique(values[~np.isnan(values)])[: MOST_ORDINAL_LEVELS + 1].tolist())
    named = {level_key(without_unit(value)) for value in (roles.control, roles.treated) if value is not None}
    return len(doses) <= MOST_ORDINAL_LEVELS and named <= set(map(level_key, doses))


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
            low = float(low if roles.control is None else str(without_unit(roles.control)))
            high = float(high if roles.treated is None else str(without_unit(roles.treated)))
        except TypeError, ValueError:
            low = high = np.nan
        if not np.isfinite([low, high]).all():
            raise MedgraphError(f"'{treatment.name}' is continuous, so control and treated must be numbers.")
        contrasts = [Contrast(low, high, f"{high:g} vs {low:g}")]
    if contrasts[0].control == contrasts[0].treated:
        raise MedgraphError(f"control and treated are the same value of '{treatment.name}'. Give two values.")
    return tuple(contrasts)


def _complete_cases(study: Study) -> Study:
    complete = ~np.any([study.gaps(name) for name in study.incomplete], axis=0)
    if not complete.any():
        raise MedgraphError('No row is complete, so missing="drop" leaves nothing. Use the default, or fewer columns.')
    note = Note("dropped_incomplete", n=study.counts[~complete].sum(), total=study.n)
    kept = study.rows(complete).without_empty_levels()
    return replace(kept, notes=(*study.notes, note))
