"""An effect as a trial paper words it: its direction, its size in units, and its interval with the level."""

import re
from functools import partial
from typing import Any, NamedTuple

from medgraph.families.family import Measure
from medgraph.gformula.effect_rows import excludes_zero
from medgraph.gformula.estimate import Estimate
from medgraph.report.formats import interval_text, percent
from medgraph.report.model_names import measure_words
from medgraph.report.names import named
from medgraph.report.visit_text import at_last_visit
from medgraph.study.study import Study

_WORD = re.compile(r"(?!(true|false|yes|low|high)$)[^\W\d_]{3}", re.IGNORECASE)
# At the end of a label. Other words in brackets, such as a scale's name, are no unit.
_UNIT = re.compile(
    r"\((mmHg|[km]?g|[ckm]?m|m[lL]|bpm|(?:year|month|week|day|hour|minute)s|[a-zµ]{1,4}/[a-zL²2]{1,3})\)$"
)


class Quantity(NamedTuple):
    """What an effect is on."""

    words: str
    unit: str
    factor: int = 1


def quantity(estimate: Estimate, measure: Measure) -> Quantity:
    family = estimate.models[-1].family
    words = f"the {measure_words(family, measure, partial(named, estimate.study))}{at_last_visit(estimate)}"
    if family.variable.type == "survival":  # "by time 48 by 11 points" would read badly
        words = re.sub(r"(?:, up to| by time) (\S+)$", r" up to time \1", words)
    if measure.level == "rmst" and family.variable.type == "survival":
        return Quantity(words, " units of time")
    if measure.level is not None:
        return Quantity(words, " percentage points", 100)
    return Quantity(words, "" if family.variable.type == "count" else f" {_labelled_unit(estimate) or 'points'}")


def _labelled_unit(estimate: Estimate) -> str | None:
    found = _UNIT.search(estimate.study.labels.get(estimate.models[-1].family.variable.column, ""))
    return found[1] if found else None


def unit_sentence(estimate: Estimate) -> str:
    """The data do not say what their units are, so this says whose they are."""
    study, variable = estimate.study, estimate.models[-1].family.variable
    if variable.type == "survival":
        return f"Time is in the units of {named(study, study.roles.times[variable.column])}."
    is_in_points = variable.type == "continuous" and _labelled_unit(estimate) is None
    return f"A point is one unit of {named(study, variable.column)}." if is_in_points else ""


def arm_words(study: Study, value: float, is_trial: bool) -> str:
    """A trial's arm stands alone if the arms' names are words, and not codes or answers."""
    levels = study.treatment.levels
    arm = str(levels[int(value)]) if levels else f"{value:g}"
    if is_trial and levels and all(_WORD.match(str(level)) for level in levels):
        return arm
    return f"{named(study, study.roles.treatment)} = {arm}"


def _numbers(row: Any, of: Quantity) -> list[str]:
    text = interval_text(*(number * of.factor for number in (row.estimate, row.lower, row.upper)))
    return re.findall(r"[^\s()]+", text.replace(" to ", " "))


def _sizes(row: Any, of: Quantity) -> list[str]:
    return [number.lstrip("-\N{MINUS SIGN}") for number in _numbers(row, of)]


def _interval_name(row: Any) -> str:
    return f"{percent(row.interval)} interval"


def size(row: Any, of: Quantity) -> str:
    """Without its sign, for an effect whose interval excludes zero."""
    value, *ends = _sizes(row, of)
    low, high = ends if row.estimate > 0 else reversed(ends)
    return f"{value}{of.unit} ({_interval_name(row)} {low} to {high})"


def signed(row: Any, of: Quantity) -> str:
    value, low, high = _numbers(row, of)
    return f"{value}{of.unit} ({_interval_name(row)} {low} to {high})"


def change(row: Any, of: Quantity) -> str:
    """Such as "a fall of 2.1 points (95% interval 1.2 to 3.0)"."""
    if row.lower == row.upper == 0:
        return "nothing, by the models' form"
    way = "a rise" if row.estimate > 0 else "a fall"
    if excludes_zero(row):
        return f"{way} of {size(row, of)}"
    value, low, high = _sizes(row, of)
    return f"{way} of {value}{of.unit} ({_interval_name(row)} from a fall of {low} to a rise of {high})"


def verb(row: Any) -> str:
    return "raises" if row.estimate > 0 else "lowers"


def share(row: Any) -> str:
    return f"{row.estimate:z.0%} ({_interval_name(row)} {row.lower:z.0%} to {row.upper:z.0%})"
