"""All the candidates in one plot, where they are too many for a graph."""

import numpy as np
import pandas as pd
from scipy import special

from medgraph.core.arrays import Floats
from medgraph.discovery.marginal import marginal_tests
from medgraph.discovery.method import SelectedGraph
from medgraph.report.canvas import GREY, INK, PALE, SKY, VERMILION, WIDTH, Picture, label, styled
from medgraph.report.names import label_of
from medgraph.study.crossover import is_crossover
from medgraph.study.prescreen import LinkTests, MarginalTests

MOST_IN_A_GRAPH = 300
MOST_LABELS = 15
LABEL_SPACING = 0.045  # of the plot's height


def has_many_candidates(discovery: SelectedGraph) -> bool:
    """And a design in which marginal tests mean something."""
    study = discovery.study
    is_plain = discovery.method_name == "ordered" and not study.visits and not is_crossover(study)
    return is_plain and study.n_candidates > MOST_IN_A_GRAPH


@styled()
def candidates_figure(discovery: SelectedGraph) -> Picture:
    study = discovery.study
    names, prescreen = study.roles.candidates, study.prescreen
    own = _points(marginal_tests(study, [np.array([study.values(name) for name in names])]), pd.Index(names))
    figure = Picture(figsize=(WIDTH, 5.4), layout="constrained")
    axes = figure.subplots()
    axes.axhline(0, color=PALE, lw=1, zorder=0)
    axes.axvline(0, color=PALE, lw=1, zorder=0)

    def draw(points: pd.DataFrame, words: str, **style: object) -> None:
        if len(points):
            axes.plot(points["x"], points["y"], ls="", mew=0, label=f"{words} ({len(points):,})", **style)  # type: ignore[arg-type]

    if prescreen is not None:
        rest = _points(prescreen.tests, prescreen.names)[prescreen.is_left_out]
        draw(rest, "not shortlisted", marker="o", ms=2, color="#aab2bb", rasterized=True)
    others = own.drop(list(discovery.mediators))
    draw(others, "not nominated" if prescreen is None else "shortlisted", marker="o", ms=3, color=SKY, rasterized=True)
    nominated = own.loc[list(discovery.mediators)]
    draw(nominated, "nominated", marker="D", ms=6, color=VERMILION)

    # The labels stand in a column beside the plot, in the order of their points, so that none hides another.
    strongest = nominated.abs().min(axis=1).nlargest(MOST_LABELS).index
    labelled = nominated.loc[strongest].sort_values("y", ascending=False)
    low, high = axes.get_ylim()
    ceiling = 1.0
    for place, (name, x, y) in enumerate(labelled.itertuples()):
        floor = (len(labelled) - 1 - place) * LABEL_SPACING
        height = max(floor, min(ceiling, (y - low) / (high - low)))
        ceiling = height - LABEL_SPACING
        line = {"arrowstyle": "-", "color": GREY, "lw": 0.5, "relpos": (0, 0.5)}
        axes.annotate(
            label(label_of(study, name), 28, 1), (x, y), (1.03, height), textcoords="axes fraction", va="center",
            color=INK, fontsize=8.5, arrowprops=line,
        )  # fmt: skip
    axes.set_xlabel(label(f"Link from {label_of(study, study.roles.treatment)} (z score)"))
    axes.set_ylabel(label(f"Link to {label_of(study, discovery.outcomes[0])} (z score)", 60))
    figure.legend(loc="outside upper left", ncols=3, markerscale=1.5)
    return figure


def _points(tests: MarginalTests, names: pd.Index) -> pd.DataFrame:
    return pd.DataFrame({"x": _z_scores(tests.treatment), "y": _z_scores(tests.outcome)}, names)


def _z_scores(link: LinkTests) -> Floats:
    """With several degrees of freedom, the z score that has the same p-value."""
    size = np.sqrt(link.statistic) if link.df == 1 else -special.ndtri(np.maximum(link.p, 1e-300) / 2)
    return link.sign * size
