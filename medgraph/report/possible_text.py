"""The effects of possible mediators, which stand apart from those of the nominated ones."""

from typing import Any

import pandas as pd

from medgraph.gformula.effect_rows import headline_rows, in_order
from medgraph.gformula.effects import Estimates, shown
from medgraph.report import effects_text
from medgraph.report.effect_phrases import change, quantity
from medgraph.report.formats import records
from medgraph.report.names import all_named, named


def finding(possible: Estimates | None) -> list[str]:
    if possible is None:
        return []
    sentences = []
    for estimate in possible.parts:
        study = estimate.study
        given = f", adjusting for {all_named(study, study.roles.confounders, 5)}" if study.roles.confounders else ""
        for contrast in study.contrasts:
            (row,) = in_order(headline_rows(possible.table, estimate, contrast.label), ("nie",))
            of = quantity(estimate, estimate.headline_measure(contrast.label))
            sentences.append(
                f"Possible, not nominated: {named(study, row.mediator)} may carry {change(row, of)} in {of.words} "
                f"({contrast.label}){given}."
            )
    return [*sentences, "Such an effect needs confirming in new data, and must not be added to the others."]


def table(possible: Estimates) -> pd.DataFrame:
    """Only the indirect effects, so that no second total or direct effect can be taken for the analysis's own."""
    rows = possible.table[possible.table["effect"] == "nie"]
    return shown(rows).assign(verdict="possible mediator")


def record(possible: Estimates | None) -> dict[str, Any] | None:
    if possible is None:
        return None
    adjusted = {each.study.roles.candidates[0]: list(each.study.roles.confounders) for each in possible.parts}
    return {
        "mediators": list(adjusted),
        "adjusted_for": adjusted,
        "effects": records(table(possible)),
        "notes": effects_text.cautions(possible),
    }
