"""The effects in each subgroup with their differences, or against a continuous moderator."""

from functools import cache, partial

import pandas as pd
from matplotlib.axes import Axes

from medgraph.gformula.effect_rows import in_order, subgroup_rows_of
from medgraph.gformula.effects import Estimates
from medgraph.gformula.moderator_curve import moderator_curve
from medgraph.gformula.subgroups import Subgroups
from medgraph.report.canvas import GREY, PALE, WIDTH, Picture, label, styled
from medgraph.report.effect_figures import INDIRECT_MARK, MARKS
from medgraph.report.effects_text import effect_name
from medgraph.report.names import label_of
from medgraph.report.panel_titles import panel_title
from medgraph.report.subgroup_text import moderated, subgroup_words

SHOWN = ("total", "nie", "nde")
MOST_ROWS = 6  # of panels


@styled()
def subgroup_figure(effects: Estimates) -> Picture:
    """A row of panels for each outcome and contrast, on the difference scale of the headline measure."""
    groups, curve_of = list(moderated(effects))[:MOST_ROWS], cache(partial(moderator_curve, effects))
    heights = [1.3 + 0.3 * (2 * len(own.values) - 1) if own.moderator.levels else 2.9 for _, own, _ in groups]
    figure = Picture(figsize=(WIDTH, sum(heights)), layout="constrained")
    parts = figure.subfigures(len(groups), 1, height_ratios=heights, squeeze=False)[:, 0]
    for part, (estimate, subgroups, contrast) in zip(parts, groups, strict=True):
        moderator = label_of(estimate.study, subgroups.moderator.name)
        part.suptitle(
            label(f"{panel_title(estimate, contrast)}, by {moderator}", 80, 4),
            x=0.01,
            ha="left",
            weight="bold",
            size=9.5,
        )
        table = _differences(subgroup_rows_of(effects.table, estimate, contrast))
        overall = in_order(table[table["subgroup"].isna()], SHOWN)
        panels = part.subplots(1, len(overall), sharex=True, sharey=True, squeeze=False)[0]
        for axes, first in zip(panels, overall, strict=True):
            own, mark = table[table["effect"] == first.effect], MARKS.get(first.effect, INDIRECT_MARK)
            if subgroups.moderator.levels:
                _forest(axes, own, subgroups, *mark)
            else:
                curve = _differences(subgroup_rows_of(curve_of(estimate), estimate, contrast))
                _curve(axes, own, curve[curve["effect"] == first.effect], subgroups, *mark)
            axes.set_title(effect_name(first, estimate.study), weight="normal", size=9.5)
            axes.locator_params(axis="x", nbins=4)
        words = "Difference, with its credible interval"
        if not subgroups.moderator.levels:
            panels[0].set_ylabel("Difference")
            words = label(moderator)
        part.supxlabel(words, size=9.5)
    return figure


def _differences(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["scale"] == "difference"]


def _row_words(subgroups: Subgroups, name: str) -> str:
    """The heading names the moderator, so a row gives its level alone."""
    if name in subgroups.values:
        return name.removeprefix(f"{subgroups.moderator.name} = ")
    return subgroup_words(subgroups, name)


def _forest(axes: Axes, table: pd.DataFrame, subgroups: Subgroups, colour: str, marker: str) -> None:
    """The differences stand below a rule, with open marks."""
    rows, labels = {row.subgroup: row for row in table.itertuples()}, [*subgroups.values, *subgroups.comparisons]
    axes.axvline(0, color=GREY, lw=0.8)
    axes.axhline(len(subgroups.values) - 0.5, color=PALE, lw=0.8)
    for place, name in enumerate(labels):
        row, face = rows[name], colour if name in subgroups.values else "white"
        axes.plot([row.lower, row.upper], [place, place], color=colour, lw=1.8)
        axes.plot(row.estimate, place, marker, color=colour, mfc=face, ms=5.5)
    axes.set_yticks(range(len(labels)), [label(_row_words(subgroups, name), 28, 2) for name in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def _curve(
    axes: Axes, table: pd.DataFrame, curve: pd.DataFrame, subgroups: Subgroups, colour: str, marker: str
) -> None:
    axes.axhline(0, color=GREY, lw=0.8)
    axes.fill_between(curve["at"], curve["lower"], curve["upper"], color=colour, alpha=0.15, lw=0)
    axes.plot(curve["at"], curve["estimate"], color=colour, lw=1.5)
    points = table[table["subgroup"].isin(list(subgroups.values))]
    places = points["subgroup"].map(dict(subgroups.values))
    axes.vlines(places, points["lower"], points["upper"], color=colour, lw=1.8)
    axes.plot(places, points["estimate"], marker, color=colour, ms=5)
