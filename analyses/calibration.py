"""Do 95% intervals cover? Each family is a mediator once and an outcome once, at n = 200, under default settings."""

import numpy as np
import pandas as pd
from common import options, repeat, show
from trials import family_trial, family_truth

import medgraph as mg

CELLS = [
    ("continuous", "binary"),
    ("binary", "ordinal"),
    ("ordinal", "count"),
    ("nominal", "continuous"),
    ("count", "nominal"),
    ("continuous", "survival"),  # a survival time cannot be a mediator; its true hazard is Weibull, not ours
]
NONZERO = 0.01


def run(mediator, outcome, truth, seed):
    data, roles = family_trial(mediator, outcome, 200, np.random.default_rng([seed, CELLS.index((mediator, outcome))]))
    cell = f"{mediator} -> {outcome}"
    try:
        table = mg.mediate(data, **roles, seed=seed, n_jobs=1).tidy()
    except mg.MedgraphError:  # a refusal counts as a miss
        return [(cell, effect, False, np.nan, True) for effect, _ in truth]
    return [
        (cell, row.effect, row.lower <= true <= row.upper, row.estimate / true - 1, False)
        for row in table[table["scale"] == "difference"].itertuples()
        if (true := truth.get((row.effect, row.level)))
    ]


if __name__ == "__main__":
    settings = options(__doc__, runs=300)
    rows = []
    for mediator, outcome in CELLS:
        truth = {key: value for key, value in family_truth(mediator, outcome).items() if abs(value) > NONZERO}
        rows += repeat(run, settings, mediator, outcome, truth)
    results = pd.DataFrame(rows, columns=["cell", "effect", "covered", "bias", "refused"])
    coverage = results.pivot_table("covered", "cell", "effect", margins=True, margins_name="pooled", sort=False)
    show(coverage.assign(refused=results.groupby("cell")["refused"].mean()), "calibration coverage")
    show(results.pivot_table("bias", "cell", "effect", sort=False), "calibration relative bias")
