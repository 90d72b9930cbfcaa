"""A cohort's balance and overlap, a row for each contrast."""

import numpy as np
import pandas as pd
from matplotlib.ticker import FuncFormatter

from medgraph.gformula.balance import balance_table
from medgraph.gformula.overlap import BINS, overlaps
from medgraph.report.canvas import BLUE, GREY, INK, PALE, VERMILION, WIDTH, Picture, label, n_lines, styled
from medgraph.report.cohort_text import covariate_words
from medgraph.report.names import label_of
from medgraph.study.study import Study

MOST_CONTRASTS = 6
MOST_COVARIATES = 12
NEGLIGIBLE = 0.1  # a standardised difference


@styled()
def overlap_figure(study: Study) -> Picture:
    table, shown = balance_table(study), overlaps(study)[:MOST_CONTRASTS]
    table = table.sort_values("standardised_difference", key=np.abs, ascending=False, kind="stable")
    largest = [table[table["contrast"] == each.contrast].head(MOST_COVARIATES) for each in shown]
    lines = max((n_lines(name) for rows in largest for name in _covariate_labels(study, rows)), default=1)
    height = max(2.6, 0.15 * max(2, lines) * max(map(len, largest)) + 1)
    figure = Picture(figsize=(WIDTH, height * len(shown)), layout="constrained")
    for (left, right), each, rows in zip(figure.subplots(len(shown), 2, squeeze=False), shown, largest, strict=True):
        left.axvspan(-NEGLIGIBLE, NEGLIGIBLE, color=PALE, alpha=0.6, lw=0)
        left.axvline(0, color=GREY, lw=0.8)
        left.plot(rows["standardised_difference"], range(len(rows)), "o", color=INK, ms=4.5)
        left.set_yticks(range(len(rows)), _covariate_labels(study, rows), size=8.5)
        left.set(ylim=(len(rows) - 0.4, -0.6), xlabel="Standardised difference")
        left.set_title(label(f"Balance, {each.contrast}", 32, 2), y=1)
        for shares, sign, colour in zip(each.shares, (-1, 1), (BLUE, VERMILION), strict=True):
            right.stairs(sign * shares, BINS, fill=True, color=colour, alpha=0.75)
        for arm, place, side in zip(each.arms, (0.02, 0.98), ("bottom", "top"), strict=True):
            words = label(f"{label_of(study, study.roles.treatment)}: {arm}", 32, 2)
            right.text(0.5, place, words, transform=right.transAxes, ha="center", va=side, size=8.5)
        reach = 1.3 * each.shares.max()
        right.set(xlim=(0, 1), ylim=(-reach, reach), xlabel="Propensity score", ylabel="Share of the arm")
        right.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{abs(share):.0%}"))
        right.set_title("Overlap", y=1)
        for axes in (left, right):
            axes.locator_params(axis="x", nbins=5)
        right.locator_params(axis="y", nbins=5)
    return figure


def _covariate_labels(study: Study, rows: pd.DataFrame) -> list[str]:
    labelled = rows.assign(variable=[label_of(study, name) for name in rows["variable"]])
    return [label(covariate_words(row), 26, 4) for row in labelled.itertuples()]
