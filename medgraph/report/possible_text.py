"""The effects of possible mediators, which stand apart from those of the nominated ones."""

from typing import Any

import pandas as pd

from medgraph.core.phrases import listed
from medgraph.gformula.effect_rows import headline_rows, in_order
from medgraph.gformula.effects import Estimates, shown
from medgraph.report import effects_text
from medgraph.report.formats import percent, records

INDIRECT = ("nie", "iie")


def finding(possible: Estimates | None) -> list[str]:
    if possible is None:
        return []
    (estimate,) = possible.parts
    roles, sentences = estimate.study.roles, []
    for contrast in estimate.study.contrasts:
        rows = in_order(headline_rows(possible.table, estimate, contrast.label), INDIRECT)
        own = [row for row in rows if row.effect == "iie"] or rows
        through = listed(f"{effects_text.row_text(row)} through {row.mediator}" for row in own)
        words = effects_text.headline_words(estimate, contrast.label)
        sentences.append(
            f"Possible, not nominated: {roles.treatment} ({contrast.label}) may change the {words} by {through}."
        )
    given = f" is adjusted for {listed(roles.confounders, 5)}," if roles.confounders else ""
    sentences[-1] += (
        f" This comes from a separate fit, which{given}{' and' if given else ''} has {percent(possible.level)} "
        "intervals. It needs confirming in new data."
    )
    return sentences


def table(possible: Estimates) -> pd.DataFrame:
    """Only the indirect effects, so that no second total or direct effect can be taken for the analysis's own."""
    rows = possible.table[possible.table["effect"].isin(INDIRECT)]
    return shown(rows).assign(verdict="possible mediator")


def record(possible: Estimates | None) -> dict[str, Any] | None:
    if possible is None:
        return None
    roles = possible.parts[0].study.roles
    return {
        "mediators": list(roles.candidates),
        "adjusted_for": list(roles.confounders),
        "effects": records(table(possible)),
        "notes": effects_text.cautions(possible),
    }
