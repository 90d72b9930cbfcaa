"""Does a randomised total stay put at every delta, and do the refits give the same answer whatever the seed?

The studies have strong mediators, interactions and chains, where the hidden confounder's mixture is hardest to fit.
"""

import numpy as np
import pandas as pd
from common import options, repeat, show
from trials import draw

import medgraph as mg

OUTCOMES = ("continuous", "binary", "ordinal", "survival")
DELTAS = [0, 0.5, 1, 2]
SEEDS = 3


def random_study(outcome, rng):
    """A trial, and the arguments of `mediate` for it."""
    n, names = round(150 * 10 ** rng.random()), [f"m{place}" for place in range(rng.integers(1, 4))]
    a, z = rng.integers(0, 2, n), rng.standard_normal(n)
    is_chain, interaction = rng.random() < 0.5, rng.choice([0, 0.5])
    columns, eta, before = {"a": a, "z": z}, 0.3 * a + 0.3 * z, 0
    for name in names:
        columns[name] = rng.uniform(0.5, 2) * a + 0.4 * z + 0.6 * is_chain * before + rng.standard_normal(n)
        before = columns[name] - columns[name].mean()
        eta = eta + rng.uniform(0.4, 1.2) * before / np.sqrt(len(names))
    eta = eta + interaction * a * before
    y = draw(outcome, eta * (rng.uniform(2, 5) if outcome == "continuous" else 1), rng)
    roles = {"treatment": "a", "mediator": names, "outcome": "y", "baseline": ["z"], "types": {"y": outcome}}
    if outcome == "survival":
        censored = rng.uniform(0.3, 3, n)
        columns["t"], y = np.minimum(y, censored), (y <= censored).astype(int)
        roles |= {"time": "t", "horizon": 1.0}
    return pd.DataFrame(columns | {"y": y}), roles


def largest_moves(table):
    """By delta, of the total's estimate and interval ends on any scale and level, as a share of the plain width."""
    totals = {delta: rows[["estimate", "lower", "upper"]].to_numpy() for delta, rows in table.groupby("delta")}
    width = totals[0][:, 2:] - totals[0][:, 1:2]
    return {delta: np.max(np.abs(values - totals[0]) / width) for delta, values in totals.items()}


def run(seed):
    outcome = OUTCOMES[seed % len(OUTCOMES)]
    data, roles = random_study(outcome, np.random.default_rng(seed))
    effects = mg.mediate(data, **roles, draws=1000, n_jobs=1, seed=seed)
    trial = mg.assess_sensitivity(effects, delta=DELTAS, randomized=True)
    moves = largest_moves(trial.tidy().query("effect == 'total'"))
    sweeps = [mg.assess_sensitivity(effects, delta=DELTAS[-1], seed=own) for own in range(SEEDS)]
    main = "scale == 'difference' and effect in ('total', 'nie', 'nde')"
    spreads = np.array([sweep.tidy(details=True).query(main)["sd"] for sweep in sweeps])
    return [
        {
            "outcome": outcome,
            "move": np.nanmax(list(moves.values())),
            "deltas without a number": np.isnan(list(moves.values())).sum(),
            **{f"failed at {delta:g}": trial.computed.failed[delta] for delta in DELTAS[1:]},
            "failed, not randomised": np.mean([sweep.computed.failed[DELTAS[-1]] for sweep in sweeps]),
            "SD ratio": np.max(spreads.max(axis=0) / spreads.min(axis=0)),
        }
    ]


def summary(runs):
    """An SD ratio is the largest over the smallest among the seeds, for a study's least steady effect."""
    return pd.Series(
        {
            "studies": len(runs),
            "largest move": runs["move"].max(),
            "deltas without a number": runs["deltas without a number"].sum(),
            **runs.filter(like="failed").mean(),
            "median SD ratio": runs["SD ratio"].median(),
            "largest SD ratio": runs["SD ratio"].max(),
        }
    )


if __name__ == "__main__":
    runs = pd.DataFrame(repeat(run, options(__doc__, 100)))
    by_outcome = {outcome: summary(own) for outcome, own in runs.groupby("outcome")}
    show(pd.DataFrame(by_outcome | {"all": summary(runs)}), "randomised_total")
