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
from medgraph.study.study import Contrast, Study

PERCENTAGE_POINTS = " percentage points"


class Quantity(NamedTuple):
    """What an effect is on."""

    words: str
    unit: str
    factor: int = 1


def quantity(estimate: Estimate, measure: Measure) -> Quantity:
    family = estimate.models[-1].family
    words = f"the {measure_words(family, measure, partial(named, estimate.study))}{at_last_visit(estimate)}"
    if measure.level == "rmst" and family.variable.type == "survival":
        return Quantity(words, " units of time")
    if measure.level is not None:
        return Quantity(words, PERCENTAGE_POINTS, 100)
    return Quantity(words, "" if family.variable.type == "count" else " points")


def unit_sentence(estimate: Estimate) -> str:
    """The data do not say what their units are, so this says whose they are."""
    study, variable = estimate.study, estimate.models[-1].family.variable
    if variable.type == "survival":
        return f"Time is in the units of {named(study, study.roles.times[variable.column])}."
    return f"A point is one unit of {named(study, variable.column)}." if variable.type == "continuous" else ""


def arm_words(study: Study, contrast: Contrast, is_trial: bool) -> tuple[str, str]:
    """The treated, then the control. A trial's arm stands alone if its name is a word, and not a code or an answer."""
    levels = study.treatment.levels
    treated, control = (
        str(levels[int(value)]) if levels else f"{value:g}" for value in (contrast.treated, contrast.control)
    )
    if is_trial and all(re.match(r"(?i)(?!(true|false|yes|low|high)$)[^\W\d_]{3}", arm) for arm in (treated, control)):
        return treated, control
    name = named(study, study.roles.treatment)
    return f"{name} = {treated}", f"{name} = {control}"


def _numbers(estimate: float, lower: float, upper: float) -> list[str]:
    return re.findall(r"[^\s()]+", interval_text(estimate, lower, upper).replace(" to ", " "))


def _interval_name(row: Any) -> str:
    return f"{percent(row.interval)} interval"


def size(row: Any, of: Quantity) -> str:
    """Without its sign, for an effect whose interval excludes zero."""
    lower, upper = sorted(abs(end) * of.factor for end in (row.lower, row.upper))
    value, low, high = _numbers(abs(row.estimate) * of.factor, lower, upper)
    return f"{value}{of.unit} ({_interval_name(row)} {low} to {high})"


def signed(row: Any, of: Quantity) -> str:
    value, low, high = _numbers(*(number * of.factor for number in (row.estimate, row.lower, row.upper)))
    return f"{value}{of.unit} ({_interval_name(row)} {low} to {high})"


def change(row: Any, of: Quantity) -> str:
    """Such as "a fall of 2.1 points (95% interval 1.2 to 3.0)"."""
    if row.lower == row.upper == 0:
        return "nothing, by the models' form"
    way = "a rise" if row.estimate > 0 else "a fall"
    if excludes_zero(row):
        return f"{way} of {size(row, of)}"
    numbers = _numbers(*(number * of.factor for number in (row.estimate, row.lower, row.upper)))
    value, low, high = (number.lstrip("-\N{MINUS SIGN}") for number in numbers)
    return f"{way} of {value}{of.unit} ({_interval_name(row)} from a fall of {low} to a rise of {high})"


def verb(row: Any) -> str:
    return "raises" if row.estimate > 0 else "lowers"


def share(row: Any) -> str:
    return f"{row.estimate:z.0%} ({_interval_name(row)} {row.lower:z.0%} to {row.upper:z.0%})"
