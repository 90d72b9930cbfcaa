"""The indirect effect's bias and coverage at 1,000 rows, where a mediator has a reliability of 0.7."""

import numpy as np
import pandas as pd
from common import options, repeat, show
from scipy.special import expit

import medgraph as mg

RELIABILITY = 0.7
WORLDS = ("continuous", "binary", "two mediators", "interaction", "skewed", "curved", "skewed, linear form")


def first(world, arm, z, noise):
    own = (np.square(noise[3:]).sum(axis=0) - 4) / np.sqrt(8) if "skewed" in world else noise[0]  # skewness 1.4
    return 0.6 * arm + 0.4 * z + own


def second(arm, m, z, noise):
    """Measured without error."""
    return 0.3 * arm + 0.5 * m + 0.2 * z + noise[1]


def outcome_mean(world, arm, m, m2, z):
    eta = 0.3 * arm + 0.5 * m + 0.3 * z
    if world == "binary":
        return expit(eta + 0.3 * m - 0.7)
    return eta + {"two mediators": 0.4 * m2, "interaction": 0.4 * arm * m, "curved": 0.2 * m * m}.get(world, 0)


def people(n, rng):
    return rng.integers(0, 2, n), rng.standard_normal(n), rng.standard_normal((7, n))


def truth(world, size=1_000_000):
    """The effects, from simulated potential outcomes, and the SD of the error that gives the reliability."""
    a, z, noise = people(size, np.random.default_rng(0))

    def mean(arm, arm1, arm2):
        m = first(world, arm1, z, noise)
        return outcome_mean(world, arm, m, second(arm2, m, z, noise), z).mean()

    control, treated = mean(0, 1, 1) - mean(0, 0, 0), mean(1, 1, 1) - mean(1, 0, 0)
    names = "m, m2" if world == "two mediators" else "m"
    effects = {("nie", names): (control + treated) / 2}
    effects["nde", names] = mean(1, 1, 1) - mean(0, 0, 0) - effects["nie", names]
    if world == "interaction":
        effects |= {("nie_control", names): control, ("nie_treated", names): treated}
    if world == "two mediators":
        effects |= {("sie", "m"): mean(0, 1, 0) - mean(0, 0, 0), ("sie", "m2"): mean(0, 1, 1) - mean(0, 1, 0)}
    return effects, first(world, a, z, noise).std() * np.sqrt(1 / RELIABILITY - 1)


def trial(world, error, n, rng):
    a, z, noise = people(n, rng)
    m = first(world, a, z, noise)
    m2 = second(a, m, z, noise)
    mean = outcome_mean(world, a, m, m2, z)
    y = (rng.random(n) < mean).astype(int) if world == "binary" else mean + rng.standard_normal(n)
    data = pd.DataFrame({"a": a, "z": z, "m": m + error * noise[2], "m2": m2, "y": y})
    mediators = {"mediator": ["m", "m2"], "order": ["m", "m2"]} if world == "two mediators" else {"mediator": "m"}
    return data, {"treatment": "a", "outcome": "y", "baseline": ["z"], **mediators}


def run(world, true, error, seed):
    data, roles = trial(world, error, 1000, np.random.default_rng([seed, WORLDS.index(world)]))
    form = "linear" if "linear form" in world else "adaptive"
    effects = mg.mediate(data, **roles, form=form, reliability={"m": RELIABILITY}, draws=1000, seed=seed, n_jobs=1)
    return [
        (world, row.effect, row.mediator, row.reliability, row.estimate / value - 1, row.lower <= value <= row.upper)
        for row in effects.by_reliability([RELIABILITY, 1]).query("scale == 'difference'").itertuples()
        if (value := true.get((row.effect, row.mediator)))
    ]


if __name__ == "__main__":
    settings = options(__doc__, runs=1000)
    rows = [row for world in settings.only or WORLDS for row in repeat(run, settings, world, *truth(world))]
    results = pd.DataFrame(rows, columns=["world", "effect", "mediator", "reliability", "bias", "covered"])
    table = results.groupby(["world", "effect", "mediator", "reliability"], sort=False).agg(
        bias=("bias", "mean"), error=("bias", "sem"), coverage=("covered", "mean")
    )
    show(table.unstack(sort=False), "measurement error")
