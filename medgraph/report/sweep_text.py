"""The two sensitivity analyses, in words, tables and JSON."""

from typing import Any

import pandas as pd

from medgraph.core.phrases import listed
from medgraph.gformula.effect_rows import MAIN, headline_rows, in_order
from medgraph.report import shift_text
from medgraph.report.effects_text import describe_studies, effect_name, headline_words, interval_words, row_text, title
from medgraph.report.formats import records, table_text
from medgraph.report.notes import worded
from medgraph.sensitivity.delta_sweep import DeltaSweep
from medgraph.sensitivity.shift_sweep import ShiftSweep
from medgraph.sensitivity.sweep import Sweep
from medgraph.sensitivity.tipping_points import STRONGEST

CENTERED = {
    "intercept": "the prevalence's log odds",
    "treatment": "the link to the treatment",
    "mediator": "the links to the mediators",
    "outcome": "the link to the outcome",
}


def method_words(sweep: DeltaSweep | ShiftSweep) -> str:
    if isinstance(sweep, ShiftSweep):
        return shift_text.method_words(sweep)
    options = sweep.options
    spread = "normal priors of variance delta" if options.prior == "normal" else "uniform priors of half-width delta"
    links = "the mediators and the outcome" if options.randomized else "the treatment, the mediators and the outcome"
    means = [f"{mean:z.3g} for {CENTERED.get(part, f'the link to {part}')}" for part, mean in options.center.items()]
    centre = f" Their means are {listed(means, 25)}, and otherwise zero." if means else ""
    updated = "which the data update" if options.feedback else "which the data do not update"
    return (
        f"A hidden binary confounder has {spread} on its prevalence and on its links to {links} "
        f"(in SDs, or on the model's log scale), {updated}.{centre}"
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
    return shift_text.tipping_words(sweep) if isinstance(sweep, ShiftSweep) else _strength_sentences(sweep)


def _strength_sentences(sweep: DeltaSweep) -> list[str]:
    lines = []
    several = len(sweep.tipping_points[["outcome", "contrast"]].drop_duplicates()) > 1
    for row in sweep.tipping_points.itertuples():
        which = f"the effect through {row.mediator}"
        if several:
            which += f" on {row.outcome} ({row.contrast})"
        beside = "no baseline variable is there to compare with"
        if pd.notna(row.covariate):
            beside = f"the strongest measured covariate, {row.covariate}, has strength {row.covariate_strength:.2f}"
        if pd.isna(row.strength):
            lines.append(f"No hidden confounder up to strength {STRONGEST:g} brings {which} to zero; {beside}.")
        else:
            lines.append(f"A hidden confounder of strength {row.strength:.2f} would bring {which} to zero; {beside}.")
    return lines


def grids(sweep: Sweep) -> list[tuple[str, pd.DataFrame]]:
    """A titled table for each contrast, with a row for each value."""
    blocks = []
    for estimate in sweep.effects.parts:
        for contrast in estimate.study.contrasts:
            lines = [
                {sweep.setting: f"{value:g}", **{effect_name(row): row_text(row) for row in in_order(part, MAIN)}}
                for value, part in headline_rows(sweep.table, estimate, contrast.label).groupby(sweep.setting)
            ]
            if lines:
                words = headline_words(estimate, contrast.label)
                blocks.append((title(estimate, contrast.label, words), pd.DataFrame(lines)))
    return blocks


def summary(sweep: DeltaSweep | ShiftSweep) -> str:
    blocks = [f"{heading}\n{table_text(grid)}" for heading, grid in grids(sweep)]
    closing = [method_words(sweep), interval_words(sweep.effects), *tipping_words(sweep)]
    return "\n\n".join([describe_studies(sweep.effects), *blocks, "\n".join(closing)])


def tables(sweep: Sweep) -> dict[str, pd.DataFrame]:
    return {"effects": sweep.table[sweep.columns(details=True)], "tipping_points": sweep.tipping_points}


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
        }
    return settings | {name: records(table) for name, table in tables(sweep).items()}
