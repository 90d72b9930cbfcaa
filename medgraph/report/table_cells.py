"""What the journal tables share: numbers at even decimals, the arms' headings, and the names of measures."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from medgraph.families.family import Measure
from medgraph.gformula.estimate import Estimate
from medgraph.report.document import Table
from medgraph.report.formats import MINUS, ROUNDING
from medgraph.report.names import label_of
from medgraph.study.study import Study

INDENT = "  "
NO_VALUE = "\N{EN DASH}"
OVERALL = "Overall"


def number(value: float, decimals: int) -> str:
    if not math.isfinite(value):
        return NO_VALUE
    text = f"{value:.1e}" if abs(value) >= 1e15 else f"{value:z,.{decimals}f}"
    return text.replace("-", MINUS)


def decimals_for(spread: float, digits: int = 2) -> int:
    """The decimals that show this many digits of a spread."""
    return max(0, digits - 1 - math.floor(math.log10(spread))) if ROUNDING < spread < math.inf else digits


def limits_text(row: Any, decimals: int) -> str:
    return f"({number(row.lower, decimals)} to {number(row.upper, decimals)})"


def estimate_text(row: Any, decimals: int) -> str:
    return f"{number(row.estimate, decimals)} {limits_text(row, decimals)}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def arm_heading(study: Study, code: float) -> str:
    """A level that is a word stands alone. A number needs the treatment's name."""
    treatment = study.treatment
    level = treatment.levels[int(code)] if treatment.levels else f"{code:g}"
    if treatment.levels and isinstance(level, str) and level not in (OVERALL, "Stage", "Characteristic", "Outcome"):
        return level
    return f"{label_of(study, treatment.name)} = {level}"


def table_of(key: str, caption: str, heads: Sequence[str], rows: Sequence[Sequence[str]], notes: list[str]) -> Table:
    """A short row is a heading, and is filled with blanks."""
    cells = pd.DataFrame([[*row, *[""] * (len(heads) - len(row))] for row in rows], columns=list(heads))
    return Table(key, caption, cells, tuple(dict.fromkeys(filter(None, notes))))


def measure_name(estimate: Estimate, measure: Measure, visit: Any) -> str:
    """With the outcome's label, and the visit or the time that the measure refers to."""
    study, family = estimate.study, estimate.models[-1].family
    variable = study.variables[family.variable.column]
    label = label_of(study, variable.name)
    if variable.type == "survival":
        horizon = getattr(family, "horizon", 0) if visit is None else visit
        time = f"{label_of(study, study.roles.times[variable.name])} = {horizon:g}"
        cause = variable.event if measure.level in ("risk", "rmst") else measure.level.removeprefix("risk of ")
        event = f"{label} = {cause}"
        if measure.level == "rmst":
            return f"mean time free of {f'any event in {label}' if variable.competing else event}, up to {time}"
        return f"risk of {event} by {time}"
    when = ""
    if visit is not None:
        when = f" at {visit}" if isinstance(visit, str) else f" at {label_of(study, str(study.roles.visit))} {visit:g}"
    if measure.level is not None:
        return f"probability of {label} = {measure.level}{when}"
    per = f" per unit of {label_of(study, variable.exposure)}" if variable.exposure else ""
    return f"mean {label}{per}{when}"
