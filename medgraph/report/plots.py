"""The figure of each stage."""

from functools import partial

import networkx as nx
from matplotlib.ticker import PercentFormatter

from medgraph.core.phrases import listed
from medgraph.discovery.method import SelectedGraph
from medgraph.gformula.effects import Estimates
from medgraph.loglinear.fit import FittedTable, NestedTest
from medgraph.loglinear.search.selection import TableSearch
from medgraph.pipeline import Stages
from medgraph.report.candidates_figure import candidates_figure, has_many_candidates
from medgraph.report.canvas import PALE, SERIES, WIDTH, Picture, label, styled
from medgraph.report.effect_figures import forest_figure, setting_figure
from medgraph.report.graph_figure import graph_figure
from medgraph.report.names import label_of
from medgraph.report.table_figures import comparison_figure, mosaic_figure
from medgraph.sensitivity.delta_sweep import DeltaSweep
from medgraph.sensitivity.reliability_sweep import ReliabilitySweep
from medgraph.sensitivity.shift_sweep import ShiftSweep
from medgraph.stability.frequencies import DISAGREEMENT, Frequencies
from medgraph.study.study import Study


@styled()
def plot(result: object) -> Picture:
    match result:
        case Stages(discovery=None):
            return plot(result.effects)
        case Stages(discovery=SelectedGraph() as found) | (SelectedGraph() as found) if has_many_candidates(found):
            return candidates_figure(found)
        case Stages():
            return plot(result.discovery)
        case SelectedGraph():
            return graph_figure(_drawn(result), result.method_name == "ordered", partial(label_of, result.study))
        case Frequencies():
            return stability_figure(result)
        case Estimates():
            return forest_figure(result)
        case DeltaSweep():
            spread = "prior variance" if result.options.prior == "normal" else "prior half-width"
            return setting_figure(result, f"delta: the {spread} of the hidden confounder's links")
        case ShiftSweep():
            column = label_of(result.effects.parts[0].study, result.column)
            return setting_figure(result, label(f"Shift in the missing values of {column}"))
        case ReliabilitySweep():
            stated = min(result.effects.reliability.values(), default=None)
            mark = "" if stated is None else f" (dashed: the stated {stated:g})"
            study = result.effects.parts[0].study
            names = listed((label_of(study, name) for name, error in result.errors.items() if error == 1), 3)
            return setting_figure(result, label(f"Reliability of {names}{mark}"), stated)
        case TableSearch():
            return graph_figure(result.model.graph)
        case FittedTable():
            return mosaic_figure(result) if result.is_listable else graph_figure(result.graph)
        case NestedTest():
            return comparison_figure(result)
    raise TypeError(f"no figure for {type(result).__name__}")


def _drawn(discovery: SelectedGraph) -> nx.Graph:
    """With no treatment, the candidates are plain variables."""
    if discovery.study.has_treatment:
        return discovery.graph
    graph = discovery.graph.copy()
    graph.add_nodes_from(discovery.study.roles.candidates, role="")
    return graph


def _curve_label(study: Study, name: str) -> str:
    """Of a mediator or an edge."""
    return " -- ".join(label_of(study, end) for end in ([name] if name in study.variables else name.split(" -- ")))


def stability_figure(stability: Frequencies) -> Picture:
    finding, curves = stability.discovery.finding, stability.curves
    panels = {
        "Nominated as a mediator": {
            name: curves["mediator", name] for name in stability.leading("mediator", finding.mediators, len(SERIES))
        },
        "Edge selected (the least certain ones)": {
            name: curves["edge", name] for name in stability.doubtful_edges(len(SERIES))
        },
        "Whole model": {
            "the selected model": curves["model", finding.model],
            "the two directions disagree": curves["disagreement", DISAGREEMENT],
        },
    }
    panels = {heading: lines for heading, lines in panels.items() if lines}
    legends = [
        [label(_curve_label(stability.discovery.study, name), 36, 5) for name in lines] for lines in panels.values()
    ]
    heights = [max(1.5, 0.19 * "\n".join(names).count("\n") + 0.3) for names in legends]
    figure = Picture(figsize=(WIDTH, sum(heights) + 0.4 * len(heights) + 0.4), layout="constrained")
    column = figure.subplots(len(panels), 1, sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    for axes, (heading, lines), names in zip(column, panels.items(), legends, strict=True):
        axes.axvline(stability.quoted_fraction, color=PALE, lw=1.5)
        handles = [
            axes.plot(
                stability.fractions,
                curve,
                color=colour,
                marker=marker,
                ms=4.5,
                markevery=max(1, len(curve) // 10),
                clip_on=False,
            )[0]
            for curve, (colour, marker) in zip(lines.values(), SERIES, strict=False)
        ]
        axes.legend(handles, names, loc="upper left", bbox_to_anchor=(1.01, 1), borderaxespad=0, fontsize=8.5)
        axes.set(xlim=(0, 1), ylim=(0, 1), yticks=[0, 0.5, 1])
        axes.set_title(heading, y=1)  # a given place saves matplotlib measuring for one
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    column[-1].set_xlabel("Fraction of the data in each subsample")
    return figure
