"""Forest plots, and effects over a sensitivity setting."""

from medgraph.gformula.effect_rows import MAIN, at_level, headline_rows, in_order, rows_of
from medgraph.gformula.effects import Estimates
from medgraph.report.canvas import BLUE, GREY, INK, VERMILION, WIDTH, Picture, label
from medgraph.report.effects_text import effect_name, headline_words, row_text, title
from medgraph.report.model_names import measure_words
from medgraph.sensitivity.sweep import Sweep

MOST_PANELS = 12
MOST_CURVES = 9
MARKS = {"total": (INK, "D"), "nde": (BLUE, "s"), "remainder": (GREY, "v"), "path": (GREY, "o")}
INDIRECT_MARK = (VERMILION, "o")


def forest_figure(effects: Estimates) -> Picture:
    """One panel for each outcome, contrast and level, on the difference scale."""
    table = effects.table
    table = table[table["scale"] == "difference"]
    panels = []
    for estimate in effects.parts:
        own, family = rows_of(table, estimate), estimate.models[-1].family
        for contrast in estimate.study.contrasts:
            for measure in family.measures:
                rows = in_order(at_level(own[own["contrast"] == contrast.label], measure.level), MAIN)
                # Panels in the same units share an axis.
                panels.append(
                    (
                        title(estimate, contrast.label, measure_words(family, measure)),
                        rows,
                        (family.variable.name, measure.scales),
                    )
                )
    panels = panels[:MOST_PANELS]
    names = [[label(effect_name(row), 30, 2) for row in rows] for _, rows, _ in panels]
    heights = [len(own) * (0.34 if any("\n" in name for name in own) else 0.26) + 0.1 for own in names]
    figure = Picture(figsize=(WIDTH, sum(heights) + 0.65 * len(panels) + 0.25), layout="constrained")
    column = figure.subplots(len(panels), 1, height_ratios=heights, squeeze=False)[:, 0]
    for axes, (heading, rows, units), own in zip(column, panels, names, strict=True):
        alike = [
            bound for _, others, same in panels if same == units for row in others for bound in (row.lower, row.upper)
        ]
        low, high = min(0, *alike), max(0, *alike)
        if low == high:  # the user's terms can make every effect zero
            low, high = -1, 1
        axes.axvline(0, color=GREY, lw=0.8)
        for place, row in enumerate(rows):
            colour, marker = MARKS.get(row.effect, INDIRECT_MARK)
            axes.plot([row.lower, row.upper], [place, place], color=colour, lw=1.8)
            axes.plot(row.estimate, place, marker, color=colour, ms=5.5)
            axes.text(1.02, place, row_text(row), transform=axes.get_yaxis_transform(), va="center", fontsize=8.5)
        axes.set(xlim=(low - 0.04 * (high - low), high + 0.04 * (high - low)), ylim=(len(rows) - 0.4, -0.6))
        axes.set_yticks(range(len(rows)), own)
        axes.tick_params(axis="y", length=0)
        axes.locator_params(axis="x", nbins=6)
        axes.spines["left"].set_visible(False)
        axes.annotate(
            label(heading, 85, 2),
            (0.01, 1),
            (0, 4),
            ("figure fraction", "axes fraction"),
            "offset points",
            weight="bold",
            va="bottom",
            annotation_clip=False,
        ).set_in_layout(False)
        axes.set_title(" \n" * label(heading, 85, 2).count("\n") + " ", y=1)  # holds the heading's room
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
    figure = Picture(figsize=(WIDTH, 2.1 * sum(n_rows) + 0.55 * len(groups)), layout="constrained")
    parts = figure.subfigures(len(groups), 1, height_ratios=n_rows, squeeze=False)[:, 0]
    for part, (estimate, contrast, rows), own, height in zip(parts, groups, curves, n_rows, strict=True):
        part.suptitle(
            label(title(estimate, contrast, headline_words(estimate, contrast)), 85, 2),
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
            axes.set_title(label(effect_name(first), 28, 2), weight="normal", size=9.5)
            axes.margins(x=0.1)
            axes.locator_params(nbins=4)
        for axes in grid[len(own) :]:
            axes.set_visible(False)
    return figure
