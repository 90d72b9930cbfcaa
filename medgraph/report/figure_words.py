"""Words and numbers that several figures print."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from medgraph.families.family import Family, Measure
from medgraph.gformula.single_paths import ARROW
from medgraph.report.effects_text import NAMES
from medgraph.report.formats import ROUNDING
from medgraph.report.model_names import measure_words
from medgraph.report.names import label_of
from medgraph.study.study import Study


def effect_label(study: Study, row: Any) -> str:
    """A row of the effects table, with its mediators under their labels."""
    text = row.mediator if isinstance(row.mediator, str) else ""
    joint = ARROW if row.effect == "path" else ", "
    names = [text] if text in study.variables else text.split(joint)
    return NAMES[row.effect].format(joint.join(label_of(study, name) for name in names))


def measure_label(study: Study, family: Family, measure: Measure) -> str:
    shown, variable = copy(family), family.variable
    exposure = variable.exposure and label_of(study, variable.exposure)
    shown.variable = replace(variable, name=label_of(study, variable.name), exposure=exposure)
    return measure_words(shown, measure)


def even_texts(rows: Sequence[Any]) -> list[str]:
    """Estimates and their intervals, all to the same decimal place."""
    widths = sorted(row.upper - row.lower for row in rows if ROUNDING < row.upper - row.lower < math.inf)
    decimals = max(0, 1 - math.floor(math.log10(widths[len(widths) // 2] / 2))) if widths else 0
    return [
        f"{row.estimate:z.{decimals}f} ({row.lower:z.{decimals}f} to {row.upper:z.{decimals}f})".replace("-", "−")
        for row in rows
    ]
