"""Table 2 and Figure 3 of Yimer et al., on a simulated trial in the shape of MUSICIAN, whose data are not public.

No number here is a result of the real trial. `--write` makes data/simulated_musician.csv again.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import OUTPUT, show
from hiv import PAPER_NAMES
from scipy.special import expit

import medgraph as mg
from medgraph.report.formats import interval_text

DATA = Path(__file__).parents[1] / "data" / "simulated_musician.csv"
# Mean in controls, SD, the therapy's effect, and the log odds ratio of improving for each point.
SCORES = {
    "fear_of_movement": (36.0, 6.5, -1.8, -0.07),
    "active_coping": (24.5, 4.3, 0.5, 0.0),
    "passive_coping": (28.0, 7.8, -0.5, -0.06),
    "sleep_problems": (10.0, 5.6, -2.3, -0.14),
}
ROLES = {
    "treatment": "arm",
    "control": "TAU",
    "outcome": "improved",
    "baseline": ["age", "sex", "ghq_high"],
    "randomized": True,
}


def people(n, rng):
    """Baseline variables, and each person's scores without therapy. The scores are independent given the baseline."""
    frame = pd.DataFrame({
        "age": np.round(56.5 + 13 * rng.randn(n)).astype(int),
        "sex": np.where(rng.rand(n) < 0.7, "female", "male"),
        "ghq_high": (rng.rand(n) < 0.5).astype(int),
    })  # fmt: skip
    for name, (mean, spread, _, _) in SCORES.items():
        frame[name] = mean + spread * (0.4 * (frame["ghq_high"] - 0.5) + 0.98 * rng.randn(n))
    return frame


def risk(frame, therapy, moved):
    """`moved` says, for each score, whether it has responded to therapy."""
    log_odds = -3.0 + 1.2 * therapy - 0.3 * (frame["ghq_high"] - 0.5) - 0.01 * (frame["age"] - 56.5)
    for name, (mean, _, effect, slope) in SCORES.items():
        log_odds = log_odds + slope * (frame[name] + effect * moved[name] - mean)
    return expit(log_odds)


def simulate():
    rng = np.random.RandomState(221)
    frame, therapy = people(221, rng), rng.permutation(np.repeat([0, 1], [109, 112]))
    improved = rng.rand(221) < risk(frame, therapy, dict.fromkeys(SCORES, therapy))
    scores = {name: (frame[name] + effect * therapy).round(1) for name, (_, _, effect, _) in SCORES.items()}
    frame.insert(0, "arm", np.where(therapy, "tCBT", "TAU"))
    return frame.assign(**scores, improved=np.where(improved, "yes", "no"))


def true_effects(name):
    """With one score as the mediator, the others belong to the direct effect."""
    frame = people(1_000_000, np.random.RandomState(0))
    mean = [[risk(frame, arm, dict.fromkeys(SCORES, arm) | {name: own}).mean() for own in (0, 1)] for arm in (0, 1)]
    indirect, total = (mean[0][1] - mean[0][0] + mean[1][1] - mean[1][0]) / 2, mean[1][1] - mean[0][0]
    return {"true ACME (average)": indirect, "true ADE (average)": total - indirect, "true total effect": total}


def column(effects, name):
    coefficients = effects.coefficients().set_index(["model", "term"])
    rows = {
        "outcome model: tCBT": coefficients.loc["improved", "arm[tCBT]"],
        "outcome model: mediator": coefficients.loc["improved", name],
        "mediator model: tCBT": coefficients.loc[name, "arm[tCBT]"],
    }
    table = effects.tidy().query("scale == 'difference'").set_index("effect")
    rows |= {
        words: table.loc[effect]
        for effect, words in (PAPER_NAMES | {"nde": "ADE (average)", "nie": "ACME (average)"}).items()
    }
    cells = {words: interval_text(row["estimate"], row["lower"], row["upper"]) for words, row in rows.items()}
    return cells | {words: f"{value:z.3f}" for words, value in true_effects(name).items()}


if __name__ == "__main__":
    if "--write" in sys.argv:
        simulate().to_csv(DATA, index=False)
    data = mg.read_data(DATA)
    show(
        pd.DataFrame({name: column(mg.mediate(data, **ROLES, mediator=name, form="linear"), name) for name in SCORES}),
        "simulated musician table 2",
    )
    # As in the paper, the confounder may be linked to the treatment too.
    sensitivity = mg.assess_sensitivity(
        mg.mediate(data, **ROLES, mediator=list(SCORES), separately=True, form="linear"), randomized=False
    )
    sensitivity.plot().savefig(OUTPUT / "simulated musician figure 3.png", dpi=200)
    show(
        sensitivity.tipping_points.set_index("mediator")[["estimate", "strength", "covariate", "covariate_strength"]],
        "simulated musician tipping points",
    )
