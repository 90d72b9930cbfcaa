"""A graph drawn in layers from the treatment, so that no edge passes through a box."""

from collections.abc import Callable, Sequence

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch, PathPatch
from matplotlib.path import Path

from medgraph.core.arrays import Floats
from medgraph.core.phrases import listed
from medgraph.report.canvas import GREY, INK, ROLES, SMALL, WIDTH, Picture, label

MOST_NODES = 40
NAME_WIDTH = 20
NARROW_NAME_WIDTH = 13
HEAD = 0.11  # of an arrow, in inches
PLAIN = ("white", GREY)
Layers = list[list[str | None]]  # None keeps a lane free


def graph_figure(graph: nx.Graph, is_chain: bool = False, shown_as: Callable[[str], str] = str) -> Picture:
    """Nodes may have a `role`. A chain graph is drawn as treatment, candidates, outcome, with arrows."""
    roles = dict(graph.nodes(data="role", default=""))
    layers = _chain_layers(graph, roles) if is_chain else _distance_layers(graph, roles)
    shown = [name for layer in layers for name in layer if name is not None]
    # Many layers need narrow boxes to stay legible at the width of a page.
    texts = {
        name: label(shown_as(name), *((NAME_WIDTH, 6) if len(layers) <= 3 else (NARROW_NAME_WIDTH, 8)))
        for name in shown
    }
    longest = max(len(line) for text in texts.values() for line in text.split("\n"))
    n_lines = max(text.count("\n") + 1 for text in texts.values())
    box = np.array([max(1.0, 0.085 * longest + 0.25), 0.17 * n_lines + 0.16 + (0.16 if any(roles.values()) else 0)])
    # Layers run left to right, or downwards if that makes a narrower figure out of a wide one.
    across = len(layers) <= max(4, *map(len, layers))
    spread = float(np.clip((WIDTH - 0.4 - len(layers) * box[0]) / max(len(layers) - 1, 1), 0.4, 1.8))
    along, gap = (np.array([1.0, 0]), spread) if across else (np.array([0, -1.0]), 0.6)
    sideways = along[::-1] * -1
    places = {
        name: along * depth * (abs(box @ along) + gap)
        + sideways * (place - (len(layer) - 1) / 2) * (abs(box @ sideways) + 0.2)
        for depth, layer in enumerate(layers)
        for place, name in enumerate(layer)
        if name is not None
    }
    corners = np.array(list(places.values()))
    low, high = corners.min(axis=0) - box / 2 - 0.2, corners.max(axis=0) + box / 2 + 0.2
    if any(graph.has_edge(one, other) for one in layers[-1] for other in layers[-1]):
        low, high = np.minimum(low, low + along * gap), np.maximum(high, high + along * gap)
    spare = max(0, 5.5 - (high - low)[0]) / 2
    low[0], high[0] = low[0] - spare, high[0] + spare
    caption = label(_caption(graph, roles, shown, shown_as), int((high - low)[0] * 14), 5)
    low[1] -= 0.16 * (caption.count("\n") + 1) + 0.1 if caption else 0
    figure = Picture(figsize=tuple(high - low))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.set_axis_off()
    axes.text(low[0] + 0.15, low[1] + 0.08, caption, fontsize=SMALL, color=GREY, va="bottom")
    for one, other in graph.subgraph(shown).edges:
        start, end = sorted((places[one], places[other]), key=lambda place: place @ along)
        is_path = all(roles[name] in ROLES for name in (one, other)) or not any(roles.values())
        _draw_edge(
            axes,
            start,
            end,
            along * abs(box @ along) / 2,
            along * gap,
            is_chain,
            is_path,
        )
    for name, centre in places.items():
        fill, border = ROLES.get(roles[name], PLAIN)
        dashes = "--" if roles[name] in ("baseline", "confounder") else "-"
        axes.add_patch(
            FancyBboxPatch(
                centre - box / 2,
                box[0],
                box[1],
                "round,pad=0,rounding_size=0.07",
                fc=fill,
                ec=border,
                ls=dashes,
                lw=1.3,
                zorder=3,
            )
        )
        lift = 0.08 if roles[name] else 0
        axes.text(centre[0], centre[1] + lift, texts[name], ha="center", va="center", zorder=4)
        axes.text(
            centre[0],
            centre[1] - box[1] / 2 + 0.05,
            roles[name],
            ha="center",
            va="bottom",
            fontsize=SMALL,
            color=GREY,
            zorder=4,
        )
    return figure


def _draw_edge(
    axes: Axes, start: Floats, end: Floats, half: Floats, gap: Floats, is_directed: bool, is_path: bool
) -> None:
    colour = INK if is_path else "#9aa5b1"
    if np.isclose((end - start) @ gap, 0):  # within a layer: an arc beside it
        bulge = gap * min(0.4, 0.12 + 0.07 * float(np.linalg.norm(end - start)))
        points = [start + half, start + half + bulge, end + half + bulge, end + half]
    elif is_directed:
        # Arrows into one box land apart, each on its own side, so that every head shows.
        ahead = gap / np.linalg.norm(gap)
        aside = ahead[::-1]
        tip = end - half + aside * 0.2 * np.tanh((start - end) @ aside / 2)
        base = tip - HEAD * ahead
        head = np.array([tip, base + aside * HEAD / 3, base - aside * HEAD / 3])
        axes.fill(*head.T, color=colour, lw=0, zorder=1 + is_path)
        points = [start + half, start + half + gap / 2, base - gap / 2, base]
    else:
        points = [start + half, start + half + gap / 2, end - half - gap / 2, end - half]
    path = Path(points, [Path.MOVETO, *[Path.CURVE4] * 3])
    axes.add_patch(PathPatch(path, fill=False, ec=colour, zorder=1 + is_path, lw=1.4))


def _chain_layers(graph: nx.Graph, roles: dict[str, str]) -> Layers:
    treatment, outcome = (next(name for name in graph if roles[name] == role) for role in ("treatment", "outcome"))
    linked = [
        name for name in graph if roles[name] in ("mediator", "candidate") and (graph.degree(name) or len(graph) <= 12)
    ]
    linked.sort(key=lambda name: (roles[name] != "mediator", not graph.has_edge(name, outcome), -graph.degree(name)))
    middle: list[str | None] = list(linked[:MOST_NODES])
    if graph.has_edge(treatment, outcome):
        if len(middle) % 2:
            middle.append(None)
        middle.insert(len(middle) // 2, None)
    return [[treatment], middle, [outcome]]


def _distance_layers(graph: nx.Graph, roles: dict[str, str]) -> Layers:
    """Each connected part by distance from its first node: the treatment, or one at its rim."""
    order = {name: place for place, name in enumerate(graph)}
    layers: Layers = []
    room = MOST_NODES
    for part in sorted(
        nx.connected_components(graph), key=lambda part: ("treatment" not in map(roles.get, part), -len(part))
    ):
        root = min(part, key=lambda name: (roles[name] != "treatment", graph.degree(name), order[name]))
        before: Sequence[str] = []
        # Lone nodes fill the shortest layer.
        first = min(range(len(layers)), key=lambda depth: len(layers[depth]), default=0) if len(part) == 1 else 0
        first = len(layers) if len(part) == 1 and len(layers) < 3 else first
        for depth, ring in enumerate(nx.bfs_layers(graph, root), first):
            parents = {
                name: np.mean([place for place, other in enumerate(before) if graph.has_edge(name, other)] or [0])
                for name in ring
            }
            before = sorted(ring, key=lambda name: (parents[name], roles[name] not in ROLES, order[name]))[:room]
            room -= len(before)
            if before:
                layers += [[] for _ in range(depth + 1 - len(layers))]
                layers[depth] += before
    return layers


def _caption(graph: nx.Graph, roles: dict[str, str], shown: Sequence[str], shown_as: Callable[[str], str]) -> str:
    hidden = [name for name in graph if name not in shown]
    adjusted = [name for name in hidden if roles[name] in ("baseline", "confounder")]
    parts = []
    if adjusted:
        parts.append(f"Adjusted for {listed(map(shown_as, adjusted), 6)}.")
    if len(hidden) > len(adjusted):
        parts.append(f"Not shown: {len(hidden) - len(adjusted):,} variables with no link or a distant one.")
    return " ".join(parts)
