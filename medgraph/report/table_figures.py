"""Figures of loglinear fits."""

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PatchCollection
from matplotlib.colors import BoundaryNorm
from matplotlib.patches import Rectangle
from scipy import special

from medgraph.loglinear.fit import FittedTable, NestedTest
from medgraph.report.canvas import BLUE, GREY, VERMILION, WIDTH, Picture, label
from medgraph.report.loglinear_text import g2_text

MOST_TILES = 200
MOST_VARIABLES = 4
GAPS = (0.03, 0.03, 0.008, 0.008)


def mosaic_figure(fit: FittedTable) -> Picture:
    """Tiles with the area of the observed counts, shaded by Pearson residuals, for the table's first few variables."""
    variables, shape = fit.table.variables, fit.table.shape
    depth = max(1, int(np.sum(np.cumprod(shape[:MOST_VARIABLES]) <= MOST_TILES)))
    cells = fit.fitted()
    observed, fitted = (
        cells[name].to_numpy().reshape(*shape[:depth], -1).sum(axis=-1) for name in ("observed", "fitted")
    )
    residuals = np.divide(observed - fitted, np.sqrt(fitted), out=np.zeros(fitted.shape), where=fitted > 0)
    tiles = {(): np.array([[0.0, 0.0], [1.0, 1.0]])}  # corner and size
    ticks: list[dict[float, str]] = [{} for _ in range(depth)]
    for place in range(depth):
        axis, split = place % 2, {}
        for cell, (corner, size) in tiles.items():
            counts = observed[cell].reshape(shape[place], -1).sum(axis=1)
            gap = min(GAPS[place], 0.3 * size[axis] / shape[place])
            lengths = (size[axis] - gap * (shape[place] - 1)) * counts / max(counts.sum(), 1)
            for level, (start, length) in enumerate(
                zip(np.cumsum(lengths + gap) - lengths - gap, lengths, strict=True)
            ):
                tile = np.array([corner, size])
                tile[:, axis] = corner[axis] + start, length
                split[(*cell, level)] = tile
                # The first two variables are labelled along the top and left; the next two along the bottom and right.
                edge = [0 if place < 2 else shape[earlier] - 1 for earlier in range(1 - axis, place, 2)]
                if list(cell[1 - axis :: 2]) == edge and length > 0.012:
                    ticks[place][tile[0, axis] + length / 2] = label(variables[place].levels[level], 14, 2)
        tiles = split  # type: ignore[assignment]
    figure = Picture(figsize=(WIDTH, 6), layout="constrained")
    axes = figure.subplots()
    shading = ScalarMappable(BoundaryNorm([-4, -2, 2, 4], 256, extend="both"), colormaps["RdBu"])
    rectangles = [Rectangle((corner[0], corner[1]), *size) for corner, size in tiles.values()]
    axes.add_collection(
        PatchCollection(rectangles, facecolors=shading.to_rgba(residuals.ravel()), edgecolors=GREY, linewidths=0.5)
    )
    axes.set(xlim=(-0.005, 1.005), ylim=(1.005, -0.005), xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    for variable, own, side in zip(variables, ticks, ("top", "left", "bottom", "right"), strict=False):
        is_x = side in ("top", "bottom")
        rim = axes.secondary_xaxis(side) if is_x else axes.secondary_yaxis(side)  # type: ignore[arg-type]
        rim.set_ticks(
            list(own),
            list(own.values()),
            rotation=90 if side == "bottom" and max(map(len, own.values()), default=0) > 3 else 0,
        )
        (rim.set_xlabel if is_x else rim.set_ylabel)(label(variable.name, 60, 2), weight="bold")
        rim.tick_params(length=0)
        rim.spines[:].set_visible(False)
    margin = " (summed over the other variables)" if depth < len(variables) else ""
    figure.colorbar(shading, ax=axes, shrink=0.6, label=f"Pearson residual{margin}")
    figure.suptitle(label(fit.name, 85, 2), weight="bold", size=10)
    return figure


def comparison_figure(comparison: NestedTest) -> Picture:
    figure = Picture(figsize=(WIDTH, 3), layout="constrained")
    axes = figure.subplots()
    df = max(comparison.df, 1)
    values = np.linspace(0, 1.1 * max(comparison.g2, special.chdtri(df, 0.001)), 300)
    axes.plot(values, special.chdtrc(df, values), color=BLUE)
    axes.plot(comparison.g2, comparison.p_value, "o", color=VERMILION)
    axes.set(
        xlabel="G²", ylabel="Chance of a larger value", title=g2_text(comparison.g2, comparison.df, comparison.p_value)
    )
    return figure
