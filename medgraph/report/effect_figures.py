"""Forest plots, and effects over a sensitivity setting."""

import numpy as np

from medgraph.gformula.effect_rows import MAIN, at_level, headline_rows, in_order, rows_of
from medgraph.gformula.effects import Estimates
from medgraph.report.canvas import BLUE, GREY, INK, VERMILION, WIDTH, Picture, label, n_lines
from medgraph.report.effect_layout import even_decimals
from medgraph.report.effects_text import effect_name
from medgraph.report.panel_titles import panel_title
from medgraph.report.table_cells import estimate_text
from medgraph.sensitivity.sweep import Sweep

MOST_PANELS = 12
MOST_CURVES = 12
MARKS = {"total": (INK, "D"), "nde": (BLUE, "s"), "remainder": (GREY, "v"), "path": (GREY, "o")}
INDIRECT_MARK = (VERMILION, "o")


def forest_figure(effects: Estimates) -> Picture:
    """One panel for each outcome, contrast and level, on the difference scale."""
    table = effects.table
    table = table[table["scale"] == "difference"]
    panels, names = [], []
    for estimate in effects.parts:
        own, family = rows_of(table, estimate), estimate.models[-1].family
        for contrast in estimate.study.contrasts:
            for measure in family.measures:
                rows = in_order(at_level(own[own["contrast"] == contrast.label], measure.level), MAIN)
                # Panels in the same units share an axis.
                panels.append(
                    (
                        label(panel_title(estimate, contrast.label, measure), 80, 4),
                        rows,
                        (family.variable.name, measure.scales),
                    )
                )
                names.append([label(effect_name(row, estimate.study), 34, 5) for row in rows])
    panels, names = panels[:MOST_PANELS], names[:MOST_PANELS]
    spaces = [np.array([0.1 + 0.16 * n_lines(name) for name in own]) for own in names]  # in inches
    heights = [own.sum() + 0.1 for own in spaces]
    margins = sum(0.5 + 0.16 * n_lines(heading) for heading, _, _ in panels)
    figure = Picture(figsize=(WIDTH, sum(heights) + margins + 0.25), layout="constrained")
    column = figure.subplots(len(panels), 1, height_ratios=heights, squeeze=False)[:, 0]
    for axes, (heading, rows, units), own, space in zip(column, panels, names, spaces, strict=True):
        places = np.cumsum(space) - space / 2
        alike = [
            bound for _, others, same in panels if same == units for row in others for bound in (row.lower, row.upper)
        ]
        low, high = min(0, *alike), max(0, *alike)
        if low == high:  # the user's terms can make every effect zero
            low, high = -1, 1
        axes.axvline(0, color=GREY, lw=0.8)
        decimals = even_decimals(rows)
        for place, row in zip(places, rows, strict=True):
            text = estimate_text(row, decimals)
            colour, marker = MARKS.get(row.effect, INDIRECT_MARK)
            axes.plot([row.lower, row.upper], [place, place], color=colour, lw=1.8)
            axes.plot(row.estimate, place, marker, color=colour, ms=5.5)
            axes.text(1.02, place, text, transform=axes.get_yaxis_transform(), va="center", fontsize=8.5)
        axes.set(xlim=(low - 0.04 * (high - low), high + 0.04 * (high - low)), ylim=(space.sum() + 0.05, -0.05))
        axes.set_yticks(places, own)
        axes.tick_params(axis="y", length=0)
        axes.locator_params(axis="x", nbins=6)
        axes.spines["left"].set_visible(False)
        axes.annotate(
            heading,
            (0.01, 1),
            (0, 4),
            ("figure fraction", "axes fraction"),
            "offset points",
            weight="bold",
            va="bottom",
            annotation_clip=False,
        ).set_in_layout(False)
        axes.set_title(" \n" * heading.count("\n") + " ", y=1)  # holds the heading's room
    column[-1].set_xlabel("Difference, with its credible interval")
    return figure


def setting_figure(sweep: Sweep, axis_words: str, marked: float | None = None) -> Picture:
    """Each effect and its interval, against the sweep's setting. A dashed line stands at the `marked` value."""
    effects, table, setting = sweep.effects, sweep.table, sweep.setting
    groups = [
        (estimate, contrast.label, rows)
        for estimate in effects.parts
        for contrast in estimate.study.contrasts
        if len(rows := headline_rows(table, estimate, contrast.label))
    ][: MOST_PANELS // 3]
    drawn = tuple(effect for effect in MAIN[:-1] if effect != "path")
    curves = [in_order(rows[rows[setting] == rows[setting].min()], drawn)[:MOST_CURVES] for _, _, rows in groups]
    n_rows = [-(-len(own) // 3) for own in curves]
    lines = max(
        n_lines(label(effect_name(row, estimate.study), 28, 5))
        for (estimate, _, _), own in zip(groups, curves, strict=True)
        for row in own
    )
    figure = Picture(figsize=(WIDTH, (1.9 + 0.15 * lines) * sum(n_rows) + 0.65 * len(groups)), layout="constrained")
    parts = figure.subfigures(len(groups), 1, height_ratios=n_rows, squeeze=False)[:, 0]
    for part, (estimate, contrast, rows), own, height in zip(parts, groups, curves, n_rows, strict=True):
        part.suptitle(
            label(panel_title(estimate, contrast), 80, 4),
            x=0.01,
            ha="left",
            weight="bold",
            size=9.5,
        )
        part.supxlabel(axis_words, size=9.5)
        grid = part.subplots(height, min(3, len(own)), sharey=True, squeeze=False).ravel()
        for axes, first in zip(grid, own, strict=False):
            curve = rows[(rows["effect"] == first.effect) & (rows["mediator"].fillna("") == (first.mediator or ""))]
            colour, marker = MARKS.get(first.effect, INDIRECT_MARK)
            axes.axhline(0, color=GREY, lw=0.8)
            if marked is not None:
                axes.axvline(marked, color=GREY, lw=0.8, ls="--")
            axes.vlines(curve[setting], curve["lower"], curve["upper"], color=colour, lw=1.8)
            axes.fill_between(curve[setting], curve["lower"], curve["upper"], color=colour, alpha=0.1, lw=0)
            axes.plot(curve[setting], curve["estimate"], marker=marker, color=colour, lw=1, ms=5)
            axes.set_title(label(effect_name(first, estimate.study), 28, 5), weight="normal", size=9)
            axes.margins(x=0.1)
            axes.locator_params(nbins=4)
        for axes in grid[len(own) :]:
            axes.set_visible(False)
    return figure
