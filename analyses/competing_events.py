"""Bias and coverage of the effects on cumulative incidence, where another cause competes with the event.

The truth comes from simulated potential outcomes. "ignored" is the same analysis with the competing cause as censoring.
"""

from functools import cache

import numpy as np
import pandas as pd
from common import options, repeat, show

import medgraph as mg

HORIZON = 1.5
WORLDS = ("linear", "curved", "visits")
ROLES = {"treatment": "arm", "mediator": "m", "baseline": ["x"], "outcome": "status", "time": "time", "event": 1}


def mediator(world, arm, x, noise):
    return np.exp(0.6 * arm + 0.2 * x + 0.5 * noise) if world == "curved" else arm + 0.3 * x + noise


def first_event(world, arm, m, x, noise):
    """The time and the cause. In the curved world the arms' hazards cross, and each cause has its own curve."""
    if world == "curved":
        event = (noise[0] / (0.25 * np.exp(0.5 * arm + 1.1 * np.log(m) + 0.15 * x**2))) ** (1 / (0.8 + 0.6 * arm))
        other = (noise[1] / (0.5 * np.exp(-0.4 * arm - 0.8 * np.log(m) + 0.4 * np.abs(x)))) ** (1 / 1.5)
    else:
        event = noise[0] / (0.3 * np.exp(0.4 * arm + 0.3 * m + 0.3 * x))
        other = noise[1] / (0.8 * np.exp(-0.5 * arm - 0.7 * m + 0.3 * x))
    return np.minimum(event, other), 1 + (other < event)


@cache
def truth(world, n=2_000_000):
    rng = np.random.default_rng(0)
    x, noise, clocks = rng.standard_normal(n), rng.standard_normal(n), rng.exponential(size=(2, n))
    means = np.empty((2, 2, 3))
    for arm, other in np.ndindex(2, 2):
        time, cause = first_event(world, arm, mediator(world, other, x, noise), x, clocks)
        risks = [np.mean((time <= HORIZON) & (cause == code)) for code in (1, 2)]
        means[arm, other] = *risks, np.minimum(time, HORIZON).mean()
    total, indirect = means[1, 1] - means[0, 0], (means[:, 1] - means[:, 0]).mean(axis=0)
    return {
        (effect, level): value
        for effect, values in {"total": total, "nie": indirect, "nde": total - indirect}.items()
        for level, value in zip(("risk", "risk of 2", "rmst"), values, strict=True)
    }


def trial(world, n, rng):
    arm, x = rng.integers(0, 2, n), rng.standard_normal(n)
    m = mediator(world, arm, x, rng.standard_normal(n))
    time, cause = first_event(world, arm, m, x, rng.exponential(size=(2, n)))
    leaves = rng.uniform(0.5, 4, n)
    if world == "visits":
        time, leaves = np.ceil(2 * time) / 2, np.floor(2 * leaves) / 2
    return pd.DataFrame(
        {"arm": arm, "x": x, "m": m, "time": np.minimum(time, leaves), "status": cause * (time <= leaves)}
    )


def run(world, n, true, seed):
    data, rows = trial(world, n, np.random.default_rng([n, seed])), []
    analyses = {"competing": [0], "ignored": [0, 2]} if n > 500 and world == "linear" else {"competing": [0]}
    for analysis, censored in analyses.items():
        effects = mg.mediate(data, **ROLES, censored=censored, horizon=HORIZON, draws=1000, seed=seed, n_jobs=1)
        for row in effects.tidy().query("scale == 'difference'").itertuples():
            if (value := true.get((row.effect, row.level))) is not None:
                labels = {"world": world, "analysis": analysis, "level": row.level, "effect": row.effect}
                rows.append(
                    labels | {"truth": value, "error": row.estimate - value, "covers": row.lower <= value <= row.upper}
                )
    return rows


if __name__ == "__main__":
    settings = options(__doc__, runs=200)
    for n, runs in ((5_000, max(2, settings.runs // 10)), (500, settings.runs)):
        settings.runs = runs
        table = pd.DataFrame(
            [row for world in settings.only or WORLDS for row in repeat(run, settings, world, n, truth(world))]
        )
        summary = table.groupby(["world", "analysis", "level", "effect"], sort=False).agg(
            truth=("truth", "first"), bias=("error", "mean"), bias_se=("error", "sem"), coverage=("covers", "mean")
        )
        show(summary.assign(relative_bias=summary["bias"] / summary["truth"]), f"competing_events_{n}")
