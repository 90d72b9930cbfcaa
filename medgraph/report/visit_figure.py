"""The effects at each visit."""

import numpy as np

from medgraph.gformula.effect_rows import MAIN, in_order
from medgraph.gformula.effects import Estimates
from medgraph.report.canvas import GREY, SERIES, WIDTH, Picture, label, styled
from medgraph.report.effect_figures import INDIRECT_MARK, MARKS
from medgraph.report.effects_text import effect_name
from medgraph.report.names import label_of
from medgraph.report.visit_text import panels, visit_label

MOST_PANELS = 6
OF_ONE_MEDIATOR = [mark for mark in SERIES if mark[0] not in {colour for colour, _ in [INDIRECT_MARK, *MARKS.values()]}]


@styled()
def visit_figure(effects: Estimates) -> Picture:
    shown, study = panels(effects)[:MOST_PANELS], effects.parts[0].study
    figure = Picture(figsize=(WIDTH, 3.2 * len(shown)), layout="constrained")
    for axes, (title, axis, rows) in zip(figure.subplots(len(shown), 1, squeeze=False)[:, 0], shown, strict=True):
        visits = list(dict.fromkeys(rows["visit"]))
        is_timed = not any(isinstance(visit, str) for visit in visits) and visits == sorted(visits)
        places = np.array(visits, float) if is_timed else np.arange(len(visits), dtype=float)
        curves = in_order(rows[rows["visit"] == visits[-1]], MAIN[:-1])
        spare = OF_ONE_MEDIATOR[: sum(curve.effect == "iie" for curve in curves)]
        axes.axhline(0, color=GREY, lw=0.8)
        for number, last in enumerate(curves):
            if last.effect == "iie" and not spare:
                continue
            colour, marker = spare.pop(0) if last.effect == "iie" else MARKS.get(last.effect, INDIRECT_MARK)
            own = rows[(rows["effect"] == last.effect) & (rows["mediator"].fillna("") == (last.mediator or ""))]
            x = places + (number - (len(curves) - 1) / 2) * 0.012 * np.ptp(places)  # so that intervals stand apart
            axes.vlines(x, own["lower"], own["upper"], color=colour, lw=1.8)
            axes.plot(
                x,
                own["estimate"],
                marker=marker,
                color=colour,
                lw=1,
                ms=5,
                label=label(effect_name(last, study), 28, 3),
            )
        axes.set_xticks(places, [label(visit_label(visit), 12, 2) for visit in visits])
        axes.set(xlabel=label(label_of(study, axis), 60, 2), ylabel="Difference")
        axes.set_title(label(title, 58, 4))
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8.5)
    return figure
