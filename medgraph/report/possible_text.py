"""The effects of possible mediators, which stand apart from those of the nominated ones."""

from typing import Any

import pandas as pd

from medgraph.core.phrases import listed
from medgraph.gformula.effect_rows import headline_rows, in_order
from medgraph.gformula.effects import Estimates, shown
from medgraph.report import effects_text
from medgraph.report.formats import percent, records


def finding(possible: Estimates | None) -> list[str]:
    if possible is None:
        return []
    sentences = []
    for estimate in possible.parts:
        roles = estimate.study.roles
        given = f", adjusting for {listed(roles.confounders, 5)}" if roles.confounders else ""
        for contrast in estimate.study.contrasts:
            (row,) = in_order(headline_rows(possible.table, estimate, contrast.label), ("nie",))
            sentences.append(
                f"Possible, not nominated: through {row.mediator}, {roles.treatment} ({contrast.label}) may change the "
                f"{effects_text.headline_words(estimate, contrast.label)} by {effects_text.row_text(row)}{given}."
            )
    caution = "Its effect adds to no other, and needs confirming in new data."
    return [
        *sentences,
        f"A possible mediator has a fit of its own, with a {percent(possible.level)} interval. {caution}",
    ]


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
