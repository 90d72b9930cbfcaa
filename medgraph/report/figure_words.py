"""Words and numbers that several figures print."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from medgraph.families.family import Family, Measure
from medgraph.gformula.estimate import Estimate
from medgraph.gformula.single_paths import ARROW
from medgraph.report.effects_text import NAMES
from medgraph.report.formats import ROUNDING
from medgraph.report.model_names import measure_words
from medgraph.report.names import label_of
from medgraph.report.visit_text import at_last_visit
from medgraph.study.study import Study


def mediator_labels(study: Study, text: str, joint: str = ", ") -> str:
    """A table's cell of one mediator or several, with their labels."""
    return joint.join(label_of(study, name) for name in ([text] if text in study.variables else text.split(joint)))


def effect_label(study: Study, row: Any) -> str:
    text = row.mediator if isinstance(row.mediator, str) else ""
    return NAMES[row.effect].format(mediator_labels(study, text, ARROW if row.effect == "path" else ", "))


def measure_label(study: Study, family: Family, measure: Measure) -> str:
    shown, variable = copy(family), family.variable
    exposure = variable.exposure and label_of(study, variable.exposure)
    shown.variable = replace(variable, name=label_of(study, variable.name), exposure=exposure)
    return measure_words(shown, measure)


def panel_title(estimate: Estimate, contrast: str, measure: Measure | None = None) -> str:
    """By default for the headline measure. Only a lone mediator is named, as several have rows of their own."""
    study, mediators = estimate.study, estimate.study.roles.candidates
    words = measure_label(study, estimate.models[-1].family, measure or estimate.headline_measure(contrast))
    source, target = f"{label_of(study, study.roles.treatment)} ({contrast})", f"the {words}{at_last_visit(estimate)}"
    if estimate.options.outcome_is_named:
        title, link = f"Effect of {source} on {target}", "through"
    else:
        title, link = f"Association of {source} with {target}", "split by"
    return f"{title}, {link} {label_of(study, mediators[0])}" if len(mediators) == 1 else title


def even_texts(rows: Sequence[Any]) -> list[str]:
    """Estimates and their intervals, all to the same decimal place."""
    widths = sorted(row.upper - row.lower for row in rows if ROUNDING < row.upper - row.lower < math.inf)
    decimals = max(0, 1 - math.floor(math.log10(widths[len(widths) // 2] / 2))) if widths else 0
    return [
        f"{row.estimate:z.{decimals}f} ({row.lower:z.{decimals}f} to {row.upper:z.{decimals}f})".replace("-", "−")
        for row in rows
    ]
