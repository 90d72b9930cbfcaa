"""Counterfactual curves of cumulative incidence, over each arm's plain estimates."""

import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from medgraph.gformula.effects import Estimates
from medgraph.report.canvas import BLUE, GREY, VERMILION, WIDTH, Picture, label, styled
from medgraph.report.effects_text import mediators_named
from medgraph.report.names import label_of

MOST_PANELS = 12
# The colour is the outcome's arm, and a broken line takes its mediators from the other arm.
WORLDS = {
    "Y(0,0)": (BLUE, "-", "control"),
    "Y(0,1)": (BLUE, ":", "control, mediators as if treated"),
    "Y(1,1)": (VERMILION, "-", "treated"),
    "Y(1,0)": (VERMILION, "--", "treated, mediators as in controls"),
}
MARKERS = {"Y(0,0)": "o", "Y(1,1)": "s"}


@styled()
def curve_figure(effects: Estimates) -> Picture:
    """One panel for each outcome, set of mediators, contrast and cause."""
    table = effects.curves.fillna({"mediator": ""})
    panels = list(table.groupby(["outcome", "mediator", "contrast", "cause"], sort=False))[:MOST_PANELS]
    variables = {part.models[-1].name: part.study.variables[part.models[-1].name] for part in effects.parts}
    study = effects.parts[0].study
    n_columns = min(2, len(panels))
    n_rows = -(-len(panels) // n_columns)
    figure = Picture(figsize=(WIDTH, 3.1 * n_rows + 0.7), layout="constrained")
    grid = figure.subplots(n_rows, n_columns, squeeze=False).ravel()
    for axes, ((outcome, mediator, contrast, cause), rows) in zip(grid, panels, strict=False):
        for world, curve in rows.groupby("world", sort=False):
            colour, line, _ = WORLDS[str(world)]
            axes.plot(curve["time"], curve["estimate"], line, color=colour, lw=1.6)
            if world in MARKERS:  # four bands would merge
                axes.fill_between(curve["time"], curve["lower"], curve["upper"], color=colour, alpha=0.12, lw=0)
                axes.plot(curve["time"], curve["observed"], MARKERS[str(world)], color=colour, ms=3.5, mfc="white")
        through = f", through {mediators_named(study, mediator)}" if mediator else ""
        axes.set_title(label(f"{label_of(study, str(outcome))} = {cause} ({contrast}{through})", 72 // n_columns, 4))
        time = label_of(study, str(variables[str(outcome)].exposure))
        axes.set(xlabel=label(time, 40, 3), ylabel="Cumulative incidence", ylim=(0, None))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in grid[len(panels) :]:
        axes.set_visible(False)
    figure.legend(
        handles=_keys(table, any(each.competing for each in variables.values())),
        loc="outside lower center",
        ncols=3,
        fontsize=8.5,
    )
    return figure


def _keys(table: pd.DataFrame, has_competing: bool) -> list[Line2D]:
    keys = [
        Line2D([], [], color=colour, ls=line, label=f"{world}: {words}")
        for world, (colour, line, words) in WORLDS.items()
        if (table["world"] == world).any()
    ]
    if table["observed"].notna().any():
        name = "Aalen-Johansen" if has_competing else "Kaplan-Meier"
        keys.append(Line2D([], [], color=GREY, ls="", marker="o", ms=3.5, mfc="white", label=name))
    return keys
