"""The shift analysis of missing values, in words."""

import pandas as pd

from medgraph.report.effects_text import effect_name
from medgraph.report.notes import worded
from medgraph.sensitivity.shift_sweep import ShiftSweep


def method_words(sweep: ShiftSweep) -> str:
    kind = sweep.effects.parts[0].study.variables[sweep.column].type
    unit = {"continuous": "SDs", "count": "log rate"}.get(kind, "log odds")
    whose = f"{sweep.column} {worded(sweep.where)}"
    return f"The missing values of {whose} are shifted, in {unit}, from what the observed predict."


def tipping_words(sweep: ShiftSweep) -> list[str]:
    lines = []
    for row in sweep.tipping_points.itertuples():
        effect = f"{effect_name(row)} effect on {row.outcome} ({row.contrast})"
        change = "include" if row.excludes_zero else "exclude"
        if pd.isna(row.shift):
            lines.append(f"{effect}: no shift tried makes its interval {change} zero.")
        else:
            lines.append(f"{effect}: a shift of {row.shift:.2f} makes its interval {change} zero.")
    return lines
