"""The shift analysis of missing values, in words."""

import pandas as pd

from medgraph.missing.dropout import imputed_for_shift
from medgraph.missing.status import has_timed_gaps
from medgraph.report.notes import worded
from medgraph.sensitivity.shift_sweep import ShiftSweep

EFFECTS = {
    "total": "The total effect",
    "nie": "The effect through {}",
    "sie": "The effect through {} in sequence",
    "nde": "The effect apart from {}",
}


def method_words(sweep: ShiftSweep) -> str:
    studies = [estimate.study for estimate in sweep.effects.parts]
    reached = [study for study in studies if sweep.column in imputed_for_shift(study)]
    kind, outcome = reached[0].variables[sweep.column].type, reached[0].roles.outcome
    unit = {"continuous": "SDs", "count": "log rate", "survival": "log hazard"}.get(kind, "log odds")
    if kind == "survival" and has_timed_gaps(reached[0]):
        unit = "log odds of the event"
    whose = f"{sweep.column} {worded(sweep.where)}"
    words = f"The missing values of {whose} are shifted, in {unit}, from what the observed predict."
    if outcome != sweep.column and outcome in reached[0].incomplete and not reached[0].visits:
        words += f" Where {outcome} is missing too, it follows them."
    if len(reached) < len(studies):
        words += f" Effects whose models do not hold {sweep.column} are left as they are."
    return words


def tipping_words(sweep: ShiftSweep) -> list[str]:
    lines = []
    for row in sweep.tipping_points.itertuples():
        effect = f"{EFFECTS.get(row.effect, EFFECTS['nie']).format(row.mediator)} on {row.outcome} ({row.contrast})"
        change = "include" if row.excludes_zero else "exclude"
        if pd.isna(row.shift):
            lines.append(f"{effect}: no shift tried makes its interval {change} zero.")
        else:
            lines.append(f"{effect}: a shift of {row.shift:.2f} makes its interval {change} zero.")
    return list(dict.fromkeys(lines))
