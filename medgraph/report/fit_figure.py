"""Each fitted path over the binned data."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from medgraph.families.family import Measure
from medgraph.gformula.fitted_paths import FEWEST_PEOPLE, FittedPath, FittedPaths
from medgraph.report.canvas import GREY, INK, SERIES, WIDTH, Picture, label, n_lines, styled
from medgraph.report.formats import percent
from medgraph.report.model_names import measure_words
from medgraph.report.names import label_of
from medgraph.study.study import Study

PANEL_HEIGHT = 1.55  # inches, as are all lengths here
LINE = 0.145
MOST_LEVELS_UPRIGHT = 4
PATHS_A_PAGE = 12


@styled()
def fit_figure(fits: FittedPaths, study: Study) -> Picture:
    """The layout is worked out here, as matplotlib's own would take longer than all the drawing.

    `study` supplies the labels.
    """
    n_across = 2 if len(fits.paths) in (1, 2, 4) else 3
    rows = [fits.paths[start : start + n_across] for start in range(0, len(fits.paths), n_across)]
    width, letters = WIDTH / n_across, 84 // n_across
    arms = sorted({own.arm for path in fits.paths for own in path.series if own.arm is not None})
    names = [label(f"{label_of(study, fits.treatment.name)} = {fits.treatment.levels[arm]}", 28, 4) for arm in arms]
    top = 0.05 + -(-len(arms) // 3) * (0.1 + LINE * max(map(n_lines, names), default=0))
    titles = [[label(_response_words(path, study), letters + 2, 5) for path in row] for row in rows]
    above = [0.12 + LINE * max(map(n_lines, own)) for own in titles]
    below = [max(_room_below(path, letters, study) for path in row) for row in rows]
    height = top + sum(above) + sum(below) + PANEL_HEIGHT * len(rows) + 0.4
    figure, level = Picture(figsize=(WIDTH, height)), height - top
    for row, headings, over, under in zip(rows, titles, above, below, strict=True):
        level -= over + PANEL_HEIGHT
        for place, (path, heading) in enumerate(zip(row, headings, strict=True)):
            left = place * width + 0.55
            axes = figure.add_axes((left / WIDTH, level / height, (width - 0.7) / WIDTH, PANEL_HEIGHT / height))
            figure.text(
                (left - 0.45) / WIDTH,
                (level + PANEL_HEIGHT + 0.07) / height,
                heading,
                weight="bold",
                size=8.5,
                va="bottom",
            )
            figure.text(
                (left + width / 2 - 0.35) / WIDTH,
                (level - under + 0.1) / height,
                label(label_of(study, path.predictor.name), letters, 4),
                size=8.5,
                ha="center",
                va="bottom",
            )
            _draw(axes, path, letters)
        level -= under
    if arms:
        handles = [Line2D([], [], color=colour, marker=marker, ms=4) for colour, marker in map(_style, arms)]
        figure.legend(handles, names, loc="upper left", ncols=3, fontsize=8.5, borderaxespad=0.2)
    words = f"Lines and bars: the model, with its {percent(fits.interval)} credible band.\n"
    words += f"Points: the adjusted data, in bins of at least {FEWEST_PEOPLE} people."
    if fits.n_left_out:
        words += f" {fits.n_left_out} more paths are not shown."
    figure.text(0.1 / WIDTH, 0.33 / height, words, size=8.5, color=GREY, va="top")
    return figure


def _style(arm: int | None) -> tuple[str, str]:
    return (INK, "o") if arm is None else SERIES[arm % len(SERIES)]


def _response_words(path: FittedPath, study: Study) -> str:
    family = path.model.family
    if family.variable.type == "ordinal":
        return f"mean rank of {label_of(study, family.variable.name)}"
    start = family.variable.interval[0]
    words = measure_words(family, Measure(path.level, ()), partial(label_of, study))
    return words + (f", if at risk at {start:g}" if start else "")


def _level_labels(path: FittedPath, letters: int) -> tuple[list[str], bool]:
    """The labels, and whether they must be turned to fit."""
    levels = path.predictor.levels
    room = letters // len(levels)
    if len(levels) > MOST_LEVELS_UPRIGHT and max(len(str(level)) for level in levels) > room:
        return [label(level, 12, 1) for level in levels], True
    return [label(level, max(room - 1, 2), 3) for level in levels], False


def _room_below(path: FittedPath, letters: int, study: Study) -> float:
    ticks = LINE
    if path.predictor.levels:
        names, are_turned = _level_labels(path, letters)
        ticks = 0.075 * max(map(len, names)) if are_turned else LINE * max(map(n_lines, names))
    return 0.24 + ticks + LINE * n_lines(label(label_of(study, path.predictor.name), letters, 4))


def _draw(axes: Axes, path: FittedPath, letters: int) -> None:
    levels = path.predictor.levels
    offsets = np.linspace(-0.4, 0.4, len(path.series) + 2)[1:-1] if levels else np.zeros(len(path.series))
    for series, offset in zip(path.series, offsets, strict=True):
        colour, marker = _style(series.arm)
        if levels or len(series.x) == 1:
            width = np.clip(60 / (len(levels) * len(path.series) or 1), 2, 7)  # in points
            axes.vlines(series.x + offset, series.lower, series.upper, color=colour, alpha=0.25, lw=width)
            axes.plot(series.x + offset, series.fitted, "_", color=colour, ms=1.6 * width, mew=1.4)
        else:
            axes.fill_between(series.x, series.lower, series.upper, color=colour, alpha=0.18, lw=0)
            axes.plot(series.x, series.fitted, color=colour, lw=1.4)
        axes.plot(series.bin_x + offset, series.bin_y, marker, color=colour, ms=4, mec="white", mew=0.4)
    axes.locator_params(nbins=4)
    axes.tick_params(labelsize=8.5, length=2.5)
    if levels:
        names, are_turned = _level_labels(path, letters)
        axes.set_xticks(range(len(levels)), names, rotation=90 if are_turned else 0)
        axes.set_xlim(-0.5, len(levels) - 0.5)
    if not path.series:
        axes.text(0.5, 0.5, "Too few people to show", transform=axes.transAxes, ha="center", color=GREY, size=8.5)
    # Given places save matplotlib measuring every tick for titles and labels that are not there.
    axes.set_title("", y=1)
    axes.xaxis.set_label_coords(0.5, 0)
    axes.yaxis.set_label_coords(0, 0.5)
