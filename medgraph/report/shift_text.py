"""The shift analysis of missing values, in words."""

import pandas as pd

from medgraph.missing.dropout import imputed_for_shift
from medgraph.missing.status import has_timed_gaps
from medgraph.report.effects_text import mediators_named
from medgraph.report.names import named
from medgraph.report.notes import worded
from medgraph.sensitivity.shift_sweep import ShiftSweep
from medgraph.study.study import Study

EFFECTS = {
    "total": "The total effect",
    "nie": "The effect through {}",
    "sie": "The effect through {} in sequence",
    "nde": "The effect apart from {}",
}


def _reached(sweep: ShiftSweep) -> list[Study]:
    return [estimate.study for estimate in sweep.effects.parts if sweep.column in imputed_for_shift(estimate.study)]


def unit_words(sweep: ShiftSweep) -> str:
    study = _reached(sweep)[0]
    kind = study.variables[sweep.column].type
    if kind == "survival" and has_timed_gaps(study):
        return "log odds of the event"
    return {"continuous": "SDs", "count": "log rate", "survival": "log hazard"}.get(kind, "log odds")


def where_words(sweep: ShiftSweep) -> str:
    return worded(sweep.where, sweep.effects.parts[0].study)


def method_words(sweep: ShiftSweep) -> str:
    reached = _reached(sweep)
    study, outcome = reached[0], str(reached[0].roles.outcome)
    column = named(study, sweep.column)
    words = (
        f"The missing values of {column} {where_words(sweep)} are shifted, in {unit_words(sweep)}, from what the "
        "observed predict."
    )
    if outcome != sweep.column and outcome in study.incomplete and not study.visits:
        words += f" Where {named(study, outcome)} is missing too, it follows them."
    if len(reached) < len(sweep.effects.parts):
        words += f" Effects whose models do not hold {column} are left as they are."
    return words


def tipping_words(sweep: ShiftSweep) -> list[str]:
    lines, study = [], sweep.effects.parts[0].study
    for row in sweep.tipping_points.itertuples():
        effect = EFFECTS.get(row.effect, EFFECTS["nie"]).format(mediators_named(study, row.mediator))
        effect += f" on {named(study, row.outcome)} ({row.contrast})"
        change = "include" if row.excludes_zero else "exclude"
        if pd.isna(row.shift):
            lines.append(f"{effect}: no shift tried makes its interval {change} zero.")
        else:
            lines.append(f"{effect}: a shift of {row.shift:.2f} makes its interval {change} zero.")
    return list(dict.fromkeys(lines))
