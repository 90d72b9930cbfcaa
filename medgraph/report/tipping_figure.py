"""Each indirect effect against the correlation of the mediator's and the outcome's errors."""

import numpy as np

from medgraph.core.errors import MedgraphError
from medgraph.report.canvas import BLUE, GREY, INK, VERMILION, WIDTH, Picture, label, n_lines, styled
from medgraph.report.effects_text import effect_name
from medgraph.report.names import label_of
from medgraph.report.visit_text import NO_RHO
from medgraph.sensitivity.delta_sweep import DeltaSweep

MOST_PANELS = 9


@styled()
def tipping_figure(sweep: DeltaSweep) -> Picture:
    if sweep.by_rho.empty:
        raise MedgraphError(NO_RHO)
    points = sweep.tipping_points.head(MOST_PANELS)
    curves = np.split(sweep.by_rho[["rho", "estimate", "lower", "upper"]].to_numpy(float), len(sweep.tipping_points))
    several = len(points[["outcome", "contrast"]].drop_duplicates()) > 1
    across = min(3, len(points))
    down = -(-len(points) // across)
    study = sweep.effects.parts[0].study
    headings = [
        effect_name(point, study) + (f" on {label_of(study, point.outcome)} ({point.contrast})" if several else "")
        for point in points.itertuples()
    ]
    headings = [label(heading, 78 // across, 6) for heading in headings]
    figure = Picture(figsize=(WIDTH, (2.1 + 0.15 * max(map(n_lines, headings))) * down + 0.9), layout="constrained")
    grid = figure.subplots(down, across, squeeze=False).ravel()
    for axes, point, curve, heading in zip(grid, points.itertuples(), curves, headings, strict=False):
        reach = max(0.5, min(0.9, abs(point.rho) + 0.2), abs(point.rho) + 0.02)
        rho, estimate, lower, upper = curve[np.abs(curve[:, 0]) <= reach + 1e-9].T
        axes.axhline(0, color=GREY, lw=0.8)
        axes.axvline(0, color=GREY, lw=0.8)
        axes.fill_between(rho, lower, upper, color=VERMILION, alpha=0.15, lw=0)
        axes.plot(rho, estimate, color=VERMILION, lw=1.6)
        if point.rho_interval:
            axes.plot(point.rho_interval, 0, "o", color=INK, ms=5.5, label="the interval reaches zero")
        if np.isfinite(point.covariate_rho):
            size = np.copysign(point.covariate_rho, point.rho)
            axes.axvline(size, color=BLUE, lw=1.2, ls="--", label="as strong as the strongest covariate")
        axes.set_title(heading, weight="normal", size=9)
        axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
    for axes in grid[len(points) :]:
        axes.set_visible(False)
    marks = {line.get_label(): line for axes in grid for line in axes.get_legend_handles_labels()[0]}
    if marks:
        figure.legend(marks.values(), marks, loc="outside upper left", ncols=2, fontsize=8.5)
    figure.supxlabel("rho: the correlation between the errors of the mediator and the outcome", size=9.5)
    figure.supylabel("Effect, as a difference", size=9.5)
    return figure
