"""Effects by a moderator: their bias at 5,000 people, their coverage at 500, and false differences."""

from argparse import Namespace

import numpy as np
import pandas as pd
from common import options, repeat, show
from scipy.special import expit

import medgraph as mg

WORLDS = ("opposite paths", "curved, binary outcome", "continuous", "none")
AT = (-1, 0, 1)


def people(world, n, rng):
    """In the first two worlds the subgroups differ in their covariate too."""
    w = rng.standard_normal(n) if world == "continuous" else 1 * (rng.random(n) < 0.4)
    return w, rng.standard_normal(n) + (world != "continuous") * 0.8 * w, rng.standard_normal(n)


def mediator(world, a, w, z, noise):
    if world == "opposite paths":
        return (1 - 2 * w) * a + 0.4 * z + noise
    if world == "continuous":
        return (1 + 0.4 * w + 0.15 * w * w) * a + 0.3 * w + 0.4 * z + noise
    if world == "none":  # one subgroup is noisier, though its effects are the same
        return 0.6 * a + 0.3 * w + 0.4 * z + (1 + w) * noise
    return (0.5 + 1.5 * w) * a + 0.4 * z + 0.2 * z * z + (1.6 - w) * noise - 1


def outcome_mean(world, a, m, w, z):
    if world == "opposite paths":
        return 0.5 * a + (0.4 - 1.3 * w) * m + 0.3 * z
    if world == "continuous":
        return 0.5 * a + (0.6 + 0.2 * w) * m + 0.3 * z
    if world == "none":
        return 0.3 * a + 0.5 * m + 0.3 * z + 0.3 * w
    return expit(0.6 * a + (1.2 - 0.2 * w) * m + 0.5 * z - 0.5 - 0.5 * w)


def truth(world, size=2_000_000):
    """The indirect effects, from simulated potential outcomes."""
    w, z, noise = people(world, size, np.random.default_rng(0))

    def indirect(w):
        treated, control = (mediator(world, a, w, z, noise) for a in (1, 0))
        return sum(outcome_mean(world, a, treated, w, z) - outcome_mean(world, a, control, w, z) for a in (0, 1)) / 2

    own = indirect(w)
    if world != "continuous":
        first, second = own[w == 0].mean(), own[w == 1].mean()
        return {"all": own.mean(), "0": first, "1": second, "1 - 0": second - first}
    effects, (low, high) = {str(value): indirect(value).mean() for value in AT}, np.quantile(w, [0.25, 0.75])
    slope = (indirect(high) - indirect(low)).mean() / (high - low)
    return {"all": own.mean(), **effects, "1 - -1": effects["1"] - effects["-1"], "slope": slope}


def trial(world, n, rng):
    a, (w, z, noise) = rng.integers(0, 2, n), people(world, n, rng)
    m = mediator(world, a, w, z, noise)
    mean = outcome_mean(world, a, m, w, z)
    y = 1 * (rng.random(n) < mean) if "binary" in world else mean + rng.standard_normal(n)
    return pd.DataFrame({"a": a, "w": w, "z": z, "m": m, "y": y})


def run(world, true, n, seed):
    data = trial(world, n, np.random.default_rng([seed, n, WORLDS.index(world)]))
    roles = {"treatment": "a", "mediator": "m", "outcome": "y", "baseline": ["z", "w"]}
    roles |= {"draws": 1000, "seed": seed, "n_jobs": 1}
    effects = mg.mediate(data, **roles, moderator="w", at=AT if world == "continuous" else None)
    indirect = "effect == 'nie' and scale == 'difference'"
    rows = [(row.subgroup, row, true.get(row.subgroup)) for row in effects.tidy().query(indirect).itertuples()]
    if world == "opposite paths" and n > 500:
        (row,) = mg.mediate(data, **roles, form="linear").tidy().query(indirect).itertuples()
        rows.append(("all, linear with no moderator", row, true["all"]))
    return [
        (world, name, value, row.estimate - value, row.lower <= value <= row.upper)
        for name, row, value in rows
        if value is not None
    ]


def results(settings, worlds, n):
    rows = [row for world in worlds for row in repeat(run, settings, world, truth(world), n)]
    table = pd.DataFrame(rows, columns=["world", "subgroup", "truth", "error", "covered"])
    return table.groupby(["world", "subgroup"], sort=False).agg(
        truth=("truth", "first"), bias=("error", "mean"), error=("error", "sem"), coverage=("covered", "mean")
    )


if __name__ == "__main__":
    settings = options(__doc__, runs=1000)
    worlds = settings.only or WORLDS
    show(results(settings, worlds, 500), "moderation at 500")
    if moderated := [world for world in worlds if world != "none"]:
        fewer = Namespace(**vars(settings) | {"runs": max(2, settings.runs // 10)})
        show(results(fewer, moderated, 5000), "moderation at 5000")
