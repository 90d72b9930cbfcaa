"""A study and its columns, in words, tables and JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from medgraph.core.notes import Note, WithheldReason
from medgraph.core.phrases import counted, listed
from medgraph.report import array_text, survey_text, visit_notes
from medgraph.report.formats import records, table_text
from medgraph.report.names import all_named, label_of, named
from medgraph.report.notes import all_worded, size_words, worded
from medgraph.report.withheld_text import rare_level_words
from medgraph.study.inspection import ColumnProfile
from medgraph.study.meanings import tells_control
from medgraph.study.rare_levels import rare_levels
from medgraph.study.study import Study
from medgraph.study.variables import Variable

LEVELS_SHOWN = 8
MISSING_SHOWN = 12
SET_ASIDE_SHOWN = 8
WIDEST_VALUES = 50


def levels_words(variable: Variable) -> str:
    shown = [str(level) for level in variable.levels[:LEVELS_SHOWN]]
    if len(variable.levels) > LEVELS_SHOWN:
        shown.append("...")
    return (" < " if variable.type == "ordinal" else ", ").join(shown)


def type_words(variable: Variable) -> str:
    return f"{variable.type} ({levels_words(variable)})" if variable.levels else variable.type


def size(study: Study) -> str:
    clusters = (
        f" in {counted(study.n_participants, 'cluster')} ({named(study, str(study.roles.cluster))})"
        if study.has_clusters
        else ""
    )
    if study.visits:  # a row holds all of one person's visits
        return f"{counted(study.n, 'participant')}{clusters} over {counted(len(study.visits), 'visit')}"
    return size_words(study.n, None if study.person is None else study.n_people) + clusters


def reason_words(reason: Note) -> str:
    if isinstance(reason, WithheldReason):
        return "cannot be used, for a reason that only the terminal's summary gives"
    return worded(reason)


def set_aside_words(set_aside: Mapping[str, Note], study: Study | None = None) -> list[str]:
    if not set_aside:
        return []
    reasons = [f"{named(study, name) if study else name} {reason_words(reason)}" for name, reason in set_aside.items()]
    return [f"Set aside: {listed(reasons, SET_ASIDE_SHOWN)}."]


def variable_table(study: Study) -> pd.DataFrame:
    rows = [(name, study.role_of(name), type_words(variable)) for name, variable in study.shown_variables.items()]
    # An auxiliary column is read only if something is missing, and its levels are never shown.
    types = {name: helper.variable.type for name, helper in study.helpers.items()}
    rows += [(name, study.role_of(name), types.get(name, "not used")) for name in study.roles.auxiliary]
    return pd.DataFrame(rows, columns=["variable", "role", "type"])


def missing_by_arm(study: Study) -> pd.DataFrame:
    cells: dict[str, dict[str, str]] = {}
    for name, arm, missing, size in study.missing_counts.itertuples(index=False):
        cells.setdefault(name, {"variable": label_of(study, name)})[arm] = f"{missing:,} of {size:,}"
    return pd.DataFrame(cells.values())


def guessed_control_words(study: Study) -> list[str]:
    roles, levels = study.roles, study.treatment.levels
    is_settled = roles.control is not None or roles.treated is not None or roles.treatment in roles.levels
    if is_settled or not levels or tells_control(levels):
        return []
    return [f"Nothing says which arm is the control, so the first, {levels[0]}, was taken. To change it, give control."]


def description(study: Study, with_missing: bool = True) -> list[str]:
    """The choices that were made for the user, a line each."""
    roles = study.roles
    compared = listed(contrast.label for contrast in study.contrasts)
    lines = [
        f"Data: {size(study)}. Treatment {named(study, roles.treatment)}: {compared}."
        if roles.has_treatment
        else f"Data: {size(study)}."
    ]
    lines += [*survey_text.design_lines(study), *visit_notes.description(study), *array_text.description(study)]
    by_type: dict[str, list[str]] = {}
    for name, variable in study.variables.items():
        if name != roles.treatment and study.role_of(name) != "exposure":
            kind = type_words(variable) if len(study.variables) < 15 else variable.type
            by_type.setdefault(kind, []).append(name)
    lines.append("Types: " + "; ".join(f"{all_named(study, names)} {kind}" for kind, names in by_type.items()) + ".")
    if roles.auxiliary:
        use = "only to help impute missing values" if study.incomplete else "and not needed, as nothing is imputed"
        lines.append(f"Auxiliary, {use}: {all_named(study, roles.auxiliary)}.")
    for outcome in (study.variables[name] for name in roles.outcomes):
        if outcome.type in ("binary", "survival"):
            lines.append(f"The event is {named(study, outcome.name)} = {outcome.event}.")
        if outcome.competing:
            lines[-1] += f" Competing with it: {listed(outcome.competing)}."
    if roles.censored:
        lines.append(f"Taken as censored: {listed(roles.censored)}.")
    if with_missing and len(study.missing_counts):
        table = missing_by_arm(study)
        lines += ["Missing values:", table_text(table.head(MISSING_SHOWN))]
        if len(table) > MISSING_SHOWN:
            lines.append(f"  and {len(table) - MISSING_SHOWN} more, which the report and the JSON count")
    return [*lines, *all_worded(study.notes, study)]


def opening(study: Study) -> list[str]:
    """For the terminal."""
    return [*description(study), *cautions_on_columns(study)]


def cautions_on_columns(study: Study) -> list[str]:
    rare = {
        name: [f"'{study.variables[name].levels[code]}'" for code in codes]
        for name, codes in rare_levels(study, {}).items()
    }
    return [*set_aside_words(study.set_aside, study), *rare_level_words(rare)]


def record(study: Study) -> dict[str, Any]:
    return {
        "observations": study.n,
        "participants": study.n_people,
        "design": survey_text.record(study),
        **({"visits": list(study.visits)} if study.visits else {}),
        **array_text.record(study),
        "arms": study.arm_sizes(),
        "contrasts": [contrast.label for contrast in study.contrasts],
        "variables": [
            {"name": name, "role": study.role_of(name), "type": variable.type, "levels": list(variable.levels)}
            for name, variable in study.shown_variables.items()
        ],
        "auxiliary": list(study.roles.auxiliary),
        "helpers": list(study.helpers),
        "set_aside": {name: reason_words(reason) for name, reason in study.set_aside.items()},
        "missing": records(study.missing_counts),
        "notes": all_worded(study.notes),
    }


def column_table(profiles: Sequence[ColumnProfile]) -> pd.DataFrame:
    rows = []
    for name, n_missing, variable, span, set_aside, refusal in profiles:
        kind, values = ("", "") if variable is None else (variable.type, levels_words(variable))
        if span is not None:
            values = " to ".join(f"{end:.0f}" if 1000 <= abs(end) < 1e15 else f"{end:.4g}" for end in span)
        remark = "" if set_aside is None else f"set aside: {worded(set_aside)}"
        rows.append((name, kind, values, n_missing, remark if refusal is None else f"refused: {refusal}"))
    return pd.DataFrame(rows, columns=["column", "type", "values", "missing", "remark"])


def column_summary(profiles: Sequence[ColumnProfile], n_rows: int, notes: Sequence[str]) -> str:
    """Refusals are long, so they follow the table."""
    table = column_table(
        [profile._replace(refusal="see below") if profile.refusal else profile for profile in profiles]
    )
    table["values"] = [
        text if len(text) <= WIDEST_VALUES else text[: WIDEST_VALUES - 3] + "..." for text in table["values"]
    ]
    refusals = [profile.refusal for profile in profiles if profile.refusal]
    heading = f"{counted(n_rows, 'row')}, {counted(len(profiles), 'column')}."
    return "\n".join([heading, table_text(table), *notes, *refusals])
