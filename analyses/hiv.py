"""Tables 2 to 7 and Figures 1 to 3 of Dobra, Buhikire and Voss, and the arms' difference at each visit.

This reproduces the paper. It is not a causal finding: the rows are repeated visits treated as independent, and the
arms already differ in weakness at the first one.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from common import OUTPUT, show
from matplotlib.figure import Figure
from statsmodels.miscmodels.ordinal_model import OrderedModel

import medgraph as mg

DATA = Path(__file__).parents[1] / "data" / "hiv.csv"
W, F, T, IC = "SSC-W", "SSC-F", "TIME", "IC"
MODELS = {
    1: [[W], [F], [T]],
    2: [[W], [F, T]],
    3: [[W, T], [F]],
    4: [[W, F], [T]],
    5: [[W, F], [W, T]],
    6: [[W, F], [F, T]],
    7: [[W, T], [F, T]],
    8: [[W, F], [W, T], [F, T]],
    9: [[W, F], [W, T], [W, IC]],
    10: [[W, F], [W, T], [F, IC]],
    11: [[W, F], [W, T], [W, IC], [F, IC]],
}
ROLES = {"treatment": IC, "baseline": [T], "count": "count"}
PAPER_NAMES = {
    "nie_control": "ACME (control)",
    "nie_treated": "ACME (treated)",
    "nde_control": "ADE (control)",
    "nde_treated": "ADE (treated)",
    "total": "Total effect",
}


def fit_table(fits, numbers):
    return pd.DataFrame(
        {number: (fits[number].name, fits[number].g2, fits[number].df, fits[number].p_value) for number in numbers},
        ["model", "G2", "df", "p"],
    ).T.infer_objects()


def comparison_table(fits, pairs):
    return (
        pd.DataFrame(
            {f"Model {one} vs Model {other}": fits[one].compare(fits[other]).to_dict() for one, other in pairs}
        )
        .T[["g2", "df", "p_value"]]
        .infer_objects()
    )


def effect_table(data, mediator, outcome):
    """As in the paper, with twice the smaller posterior tail in place of its bootstrap p-value."""
    effects = mg.mediate(data, **ROLES, mediator=mediator, outcome=outcome, form="linear")
    table = effects.tidy()
    positive = (effects.draws > 0).mean().to_numpy()
    table = table.assign(p=2 * np.minimum(positive, 1 - positive)).query("scale == 'difference'")
    blocks = {
        name: table[table["effect"] == effect].set_index("level")[["estimate", "lower", "upper", "p"]].T
        for effect, name in PAPER_NAMES.items()
    }
    return pd.concat(blocks).rename(columns=lambda level: f"Pr({outcome}={level})")


def recovery_figure(data, roles, fit, title):
    table = mg.assess_stability(data, **roles, fractions=np.arange(1, 100) / 100, replicates=10_000).tidy()
    curve = table[(table["kind"] == "model") & (table["name"] == fit.name)].set_index("fraction")["frequency"]
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.plot(curve, color="#0072B2")
    axes.set(
        xlim=(0, 1),
        ylim=(0, 1.01),
        xlabel="Fraction of the observations",
        ylabel="Share of 10,000 subsamples",
        title=title,
    )
    axes.grid(alpha=0.3)
    return figure, curve


def arms_by_visit(data):
    """The intervention's log odds ratio for a higher score, by proportional odds."""
    rows = data.loc[data.index.repeat(data["count"])]
    fits = {
        (score, visit): OrderedModel(part[score], part[[IC]], distr="logit").fit(method="newton", disp=0)
        for score in (W, F)
        for visit, part in rows.groupby(T)
    }
    return pd.DataFrame(
        {key: (fit.params[IC], fit.bse[IC]) for key, fit in fits.items()}, ["log odds ratio", "SE"]
    ).T.rename_axis(["score", T])


if __name__ == "__main__":
    data = mg.read_data(DATA)
    fits = {number: mg.fit_loglinear(data, generators, count="count") for number, generators in MODELS.items()}
    show(fit_table(fits, range(1, 9)), "hiv table 2")
    show(comparison_table(fits, [(6, 8), (5, 8)]), "hiv table 3")
    show(fit_table(fits, range(9, 12)), "hiv table 4")
    show(comparison_table(fits, [(9, 11), (10, 11)]), "hiv table 5")
    show(effect_table(data, W, F), "hiv table 6")
    show(effect_table(data, F, W), "hiv table 7")
    mg.discover(data, **ROLES).plot().savefig(OUTPUT / "hiv figure 1.png", dpi=200)
    # Without the arm the table has no treatment. The search is the same whichever variable stands in for one.
    studies = {5: (2, {"treatment": T, "candidates": [W, F], "count": "count"}), 9: (3, ROLES)}
    curves = {}
    for model, (number, roles) in studies.items():
        figure, curves[f"Model {model}"] = recovery_figure(
            data, roles, fits[model], f"How often both directions select Model {model}"
        )
        figure.savefig(OUTPUT / f"hiv figure {number}.png", dpi=200)
    show(pd.DataFrame(curves).loc[[0.1, 0.3, 0.5, 0.7, 0.85, 0.95]], "hiv recovery")
    show(arms_by_visit(data), "hiv arms by visit")
