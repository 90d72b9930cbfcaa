"""The two sensitivity analyses, in words, tables and JSON."""

from typing import Any

import pandas as pd

from medgraph.core.phrases import listed
from medgraph.gformula.effect_rows import MAIN, headline_rows, in_order
from medgraph.gformula.effects import shown
from medgraph.report import shift_text, tipping_text, visit_text
from medgraph.report.effects_text import describe_studies, effect_name, headline_words, interval_words, title
from medgraph.report.formats import interval_text, records, table_text
from medgraph.report.notes import worded
from medgraph.sensitivity.delta_sweep import DeltaSweep
from medgraph.sensitivity.shift_sweep import ShiftSweep
from medgraph.sensitivity.sweep import Sweep

CENTERED = {
    "intercept": "the prevalence's log odds",
    "treatment": "the link to the treatment",
    "mediator": "the links to the mediators",
    "outcome": "the link to the outcome",
}


def method_words(sweep: DeltaSweep | ShiftSweep) -> str:
    if isinstance(sweep, ShiftSweep):
        return shift_text.method_words(sweep) + visit_text.shift_words(sweep.effects.parts[0].study, sweep.column)
    options = sweep.options
    spread = "normal priors of variance delta" if options.prior == "normal" else "uniform priors of half-width delta"
    links = "the mediators and the outcome" if options.randomized else "the treatment, the mediators and the outcome"
    means = [f"{mean:z.3g} for {CENTERED.get(part, f'the link to {part}')}" for part, mean in options.center.items()]
    centre = f" Their means are {listed(means, 25)}, and otherwise zero." if means else ""
    updated = "which the data update" if options.feedback else "which the data do not update"
    return (
        f"A hidden binary confounder has {spread} on its prevalence and on its links to {links} "
        f"(in SDs, or on the model's log scale), {updated}.{centre}{_failure_words(sweep)}"
    )


def _failure_words(sweep: DeltaSweep) -> str:
    shares = [f"{max(share, 0.01):.0%} at delta = {delta:g}" for delta, share in sweep.failed.items() if share]
    if not shares:
        return ""
    return (
        f" Some of these confounders could not be fitted and were left out ({listed(shares)}), mostly because they "
        "would explain more variation than the data hold."
    )


def delta_caption(sweep: DeltaSweep) -> str:
    caption = "The effects as a hidden confounder's links are allowed to vary more."
    if not (sweep.table["delta"] == 0).any():
        return caption
    if any(sweep.options.center.values()):
        return f"{caption} At delta = 0 they are fixed at the values that center gives."
    return f"{caption} At delta = 0 there is no confounder."


def tipping_words(sweep: DeltaSweep | ShiftSweep) -> list[str]:
    """A sentence for each row of the tipping points."""
    return shift_text.tipping_words(sweep) if isinstance(sweep, ShiftSweep) else tipping_text.sentences(sweep)


def _cell(row: Any, beside: pd.DataFrame) -> str:
    """A remainder gets no more decimals than the total that it is a part of."""
    if pd.isna(row.estimate):
        return "no estimate"
    width = (beside["upper"] - beside["lower"])[beside["effect"] == "total"].max() if row.effect == "remainder" else 0
    return interval_text(row.estimate, row.lower, row.upper, width)


def grids(sweep: Sweep) -> list[tuple[str, pd.DataFrame]]:
    """A titled table for each contrast, with a row for each value."""
    blocks = []
    for estimate in sweep.effects.parts:
        for contrast in estimate.study.contrasts:
            lines = [
                {sweep.setting: f"{value:g}"}
                | {effect_name(row, estimate.study): _cell(row, part) for row in in_order(part, MAIN)}
                for value, part in headline_rows(sweep.table, estimate, contrast.label).groupby(sweep.setting)
            ]
            if lines:
                words = headline_words(estimate, contrast.label)
                blocks.append((title(estimate, contrast.label, words), pd.DataFrame(lines)))
    return blocks


def summary(sweep: DeltaSweep | ShiftSweep) -> str:
    blocks = [f"{heading}\n{table_text(grid)}" for heading, grid in grids(sweep)]
    blocks.append(f"{method_words(sweep)}\n{interval_words(sweep.effects)}")
    tipping = tipping_words(sweep)
    if isinstance(sweep, DeltaSweep):
        tipping = ["Tipping points", tipping_text.definitions(sweep), *tipping, *tipping_text.relation_sentences(sweep)]
    return "\n\n".join([describe_studies(sweep.effects), *blocks, "\n".join(tipping)])


def tables(sweep: Sweep) -> dict[str, pd.DataFrame]:
    found = {"effects": shown(sweep.table[sweep.columns(details=True)]), "tipping_points": sweep.tipping_points}
    return found | {"by_rho": sweep.by_rho} if isinstance(sweep, DeltaSweep) else found


def record(sweep: DeltaSweep | ShiftSweep) -> dict[str, Any]:
    settings: dict[str, Any]
    if isinstance(sweep, ShiftSweep):
        settings = {"column": sweep.column, "where": worded(sweep.where)}
    else:
        options = sweep.options
        settings = {
            "prior": options.prior,
            "center": options.center,
            "feedback": bool(options.feedback),
            "randomized": bool(options.randomized),
            "failed": [{"delta": delta, "share": share} for delta, share in sweep.failed.items()],
        }
    return settings | {name: records(table) for name, table in tables(sweep).items()}
