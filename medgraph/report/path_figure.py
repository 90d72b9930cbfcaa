"""The path diagram: mediators stacked above the direct path, so that no arrow crosses a box or a number."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch

from medgraph.core.phrases import counted
from medgraph.gformula.effects import Estimates
from medgraph.pipeline import Stages
from medgraph.report.canvas import GREY, INK, PALE, ROLES, SMALL, WIDTH, Picture, fitted_label, n_lines, styled
from medgraph.report.formats import percent
from medgraph.report.path_panels import Arrow, Lane, Panel, panels_of

# Lengths are in inches, and y runs down the page.
MARGIN, PAD, GAP = 0.08, 0.08, 0.14
END_WIDTH, MEDIATOR_WIDTH = 2.05, 2.8
TRUNK = 0.4  # from each edge, to the line that the mediators' arrows share
MIDDLE = WIDTH / 2
BRANCH = MIDDLE - MEDIATOR_WIDTH / 2 - TRUNK
HEAD = 0.11
SIZE = 9.5
LINE_SPACING = 1.25


class Words(NamedTuple):
    text: str
    size: float
    style: dict[str, Any]

    @property
    def height(self) -> float:
        return n_lines(self.text) * self.size * LINE_SPACING / 72 + 0.025 if self.text else 0.0


def _words(text: str, room: float, size: float = SIZE, bold: bool = False, colour: str = INK) -> Words:
    style = {"weight": "bold" if bold else "normal", "color": colour}
    return Words(fitted_label(text, room, size, bold), size, style)


def has_path_diagram(result: Stages) -> bool:
    """With nothing nominated, it is the one arrow of the total effect."""
    return result.effects is not None


def _effects_of(result: Stages | Estimates) -> Estimates:
    effects = result.effects if isinstance(result, Stages) else result
    assert effects is not None
    return effects


@styled()
def path_figure(result: Stages | Estimates) -> Picture:
    panels, n_left_out = panels_of(_effects_of(result))
    figure = Picture()
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    top = MARGIN
    for place, panel in enumerate(panels):
        if place:
            axes.plot([MARGIN, WIDTH - MARGIN], [top + GAP / 2] * 2, color=PALE, lw=0.8)
            top += 1.5 * GAP
        top = _draw_panel(axes, panel, top)
    note = " ".join([_level_words(panels), *_omissions(panels, n_left_out)])
    bottom = _write(axes, [_words(note, WIDTH - 4 * MARGIN, SMALL, colour=GREY)], MIDDLE, top + 0.05) + MARGIN
    axes.set(xlim=(0, WIDTH), ylim=(bottom, 0))
    figure.set_size_inches(WIDTH, bottom)
    return figure


def _draw_panel(axes: Axes, panel: Panel, top: float) -> float:
    """Returns where it ends, as do the other functions that draw."""
    levels = []
    for lane in panel.lanes():
        level, top = _draw_lane(axes, lane, top)
        levels.append(level)
    room = END_WIDTH - 2 * PAD
    ends = [
        [_words(name, room, bold=True), _words(more, room, SMALL)] for name, more in (panel.treatment, panel.outcome)
    ]
    height = max(0.55, *(_height(own) + 2 * PAD for own in ends))
    centre = MARGIN + END_WIDTH / 2
    _draw_box(axes, ends[0], "treatment", centre, top, END_WIDTH, height)
    _draw_box(axes, ends[1], "outcome", WIDTH - centre, top, END_WIDTH, height)
    if levels:
        axes.plot([TRUNK, TRUNK], [top, levels[0]], color=INK, lw=1.2)
        _draw_arrow(axes, (WIDTH - TRUNK, levels[0]), (WIDTH - TRUNK, top))
    edge, level = MARGIN + END_WIDTH, top + height / 2
    _draw_arrow(axes, (edge, level), (WIDTH - edge, level))
    _write_on_arrow(axes, _arrow_words(panel.direct, WIDTH - 2 * edge - 2 * HEAD), MIDDLE, level)
    totals = [_words(line, WIDTH - 2 * MARGIN, bold=not place) for place, line in enumerate(panel.totals)]
    return _write(axes, totals, MIDDLE, top + height + PAD)


def _draw_lane(axes: Axes, lane: Lane, top: float) -> tuple[float, float]:
    """Also returns the level of its arrows."""
    room = MEDIATOR_WIDTH - 2 * PAD
    inside = [_words(lane.name, room, 9, bold=True), *(_words(line, room, 9) for line in lane.effects)]
    into, onward = (_arrow_words(arrow, BRANCH - 2 * HEAD, 9) for arrow in (lane.into, lane.onward))
    box = _height(inside) + 1.5 * PAD
    height = max(box, *(2 * words.height + PAD for words in (*into, *onward)))
    level = top + height / 2
    _draw_box(axes, inside, "mediator", MIDDLE, level - box / 2, MEDIATOR_WIDTH, box)
    _draw_arrow(axes, (TRUNK, level), (TRUNK + BRANCH, level))
    _draw_arrow(axes, (WIDTH - TRUNK - BRANCH, level), (WIDTH - TRUNK, level), has_head=False)
    _write_on_arrow(axes, into, TRUNK + BRANCH / 2 - 0.03, level)
    _write_on_arrow(axes, onward, WIDTH - TRUNK - BRANCH / 2, level)
    if lane.to_next is None:
        return level, top + height + GAP
    words, left = _words(lane.to_next, room - 0.3, SMALL), MIDDLE - MEDIATOR_WIDTH / 2 + 0.2
    bottom = _write(axes, [words], left + HEAD, top + height + PAD, "left") + PAD
    _draw_arrow(axes, (left, level + box / 2), (left, bottom))
    return level, bottom


def _arrow_words(arrow: Arrow, room: float, size: float = SIZE) -> tuple[Words, Words]:
    return _words(arrow.above, room, size), _words(arrow.below, room, SMALL, colour=GREY)


def _write_on_arrow(axes: Axes, words: tuple[Words, Words], x: float, level: float) -> None:
    _write(axes, words[:1], x, level - words[0].height - 0.025)
    _write(axes, words[1:], x, level + 0.03)


def _height(lines: Sequence[Words]) -> float:
    return sum(words.height for words in lines)


def _write(axes: Axes, lines: Sequence[Words], x: float, top: float, side: str = "center") -> float:
    for words in lines:
        if words.text:
            axes.text(x, top + words.height / 2, words.text, size=words.size, ha=side, va="center", **words.style)
        top += words.height
    return top


def _draw_box(axes: Axes, lines: Sequence[Words], role: str, x: float, top: float, width: float, height: float) -> None:
    fill, border = ROLES[role]
    shape = "round,pad=0,rounding_size=0.07"
    axes.add_patch(FancyBboxPatch((x - width / 2, top), width, height, shape, fc=fill, ec=border, lw=1.3))
    _write(axes, lines, x, top + (height - _height(lines)) / 2)


def _draw_arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float], has_head: bool = True) -> None:
    """Rightwards or downwards."""
    x, y = end
    if has_head and start[1] == y:
        axes.fill([x, x - HEAD, x - HEAD], [y, y - HEAD / 3, y + HEAD / 3], color=INK, lw=0)
        x -= HEAD
    elif has_head:
        axes.fill([x, x - HEAD / 3, x + HEAD / 3], [y, y - HEAD, y - HEAD], color=INK, lw=0)
        y -= HEAD
    axes.plot([start[0], x], [start[1], y], color=INK, lw=1.2)


def _level_words(panels: Sequence[Panel]) -> str:
    sentences = []
    for panel in panels:
        total = percent(panel.level_of("total"))
        parts = percent(panel.level_of("nie")) if panel.mediators else total
        whole = "total effect" if panel.is_causal else "whole difference"
        sentences.append(f"{parts} credible intervals" + ("" if parts == total else f" ({total} for the {whole})"))
    if len(set(sentences)) == 1:
        return f"In brackets: {sentences[0]}."
    return f"In brackets, from the top panel down: {'; '.join(sentences)}."


def _omissions(panels: Sequence[Panel], n_left_out: int) -> list[str]:
    sentences = [
        f"Of {len(panel.owners)} mediators, the {len(panel.mediators)} with the largest indirect estimates are shown."
        for panel in panels
        if len(panel.owners) > len(panel.mediators)
    ]
    if n_left_out:
        sentences.append(f"Not drawn: {counted(n_left_out, 'more panel')} for other contrasts or outcomes.")
    return list(dict.fromkeys(sentences))


def path_caption(result: Stages | Estimates) -> str:
    panels, n_left_out = panels_of(_effects_of(result))
    first, study = panels[0], panels[0].study
    closing = [_level_words(panels), *_omissions(panels, n_left_out)]
    scale = "a difference in the measure named in the outcome's box"
    if not first.mediators:
        return " ".join([f"Path diagram. No mediator was nominated, so the one arrow is the total, {scale}.", *closing])
    sentences = ["Path diagram."]
    if not first.is_causal:
        sentences.append("No outcome was named, so the numbers are associations, and the arrows' direction is assumed.")
    sentences += [
        f"Each direct, indirect and total {'effect' if first.is_causal else 'part'} is {scale}.",
        "An arrow into a mediator gives the adjusted difference between the arms, on the mediator's own scale.",
    ]
    if study.visits:
        sentences.append("A mediator is measured at several visits, so no single number describes its onward path.")
    else:
        sentences += [
            "An arrow out of a mediator gives the difference in the outcome's measure for the stated step in the "
            "mediator. For a number or a rank, that is the slope between its quartiles. It is averaged over the "
            "participants and both arms, with the model's other predictors held fixed.",
            "The two arrows need not multiply to the indirect estimate, which comes from the g-formula.",
        ]
    if first.is_ordered:
        sentences.append(
            "The mediators stand in their declared order, and only arrows between neighbours are drawn. An arrow from "
            "the treatment leaves out what passes earlier mediators. A box includes what goes on through later ones, "
            "unless its mediator shares its place in the order."
        )
    if first.is_separate:
        sentences.append("Each mediator was analysed alone, so the indirect estimates do not add up.")
    if study.roles.confounders:
        sentences.append("The direct path includes the confounders measured after treatment, which are not drawn.")
    if study.roles.moderator:
        sentences.append("All numbers are averages over the subgroups, whose own paths may differ.")
    return " ".join([*sentences, *closing])
