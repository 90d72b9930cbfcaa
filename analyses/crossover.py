"""Bias at 5,000 people and coverage at 500, where treatment varies within people and a trait confounds the mediator."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from common import at_both_sizes, options, show

import medgraph as mg

ROLES = {"treatment": "a", "mediator": "m", "outcome": "y", "draws": 1000, "n_jobs": 1}


class World(NamedTuple):
    through: float = 0.6
    mediator: str = "continuous"
    outcome: str = "continuous"
    periods: int = 2
    is_curved: bool = False
    is_dose: bool = False
    absent: float = 0.0  # the share of periods that were missed
    gaps: float = 0.0  # the share of the mediator's values that are missing


WORLDS = {
    "no mediation": World(through=0),
    "curved, unbalanced": World(is_curved=True, periods=3, absent=0.25),
    "binary outcome": World(outcome="binary"),
}
# Run with --only.
FURTHER = {
    "binary outcome, no mediation": World(through=0, outcome="binary"),
    "binary outcome, unbalanced": World(outcome="binary", periods=3, absent=0.35),
    "ordinal outcome": World(outcome="ordinal"),
    "count outcome": World(outcome="count"),
    "binary mediator": World(mediator="binary"),
    "count mediator": World(mediator="count"),
    "skewed mediator": World(mediator="skewed", outcome="binary"),
    "both binary": World(mediator="binary", outcome="binary", through=1.2),
    "both binary, no mediation": World(mediator="binary", outcome="binary", through=0),
    "dose": World(is_dose=True, periods=4),
    "gaps, no mediation": World(through=0, gaps=0.25),
}


def response(kind, eta, rng):
    if kind == "count":
        return rng.poisson(np.exp(0.5 * eta))
    if kind in ("binary", "ordinal"):
        return np.digitize(eta + rng.logistic(size=eta.shape), [1] if kind == "binary" else [0, 1, 2])
    values = eta + rng.standard_normal(eta.shape)
    return np.exp(values / 2) if kind == "skewed" else values


def mediator(world, a, trait, period, rng):
    return response(world.mediator, 1.0 * a + trait + 0.2 * period, rng)


def outcome(world, a, m, trait, period, rng):
    curve = 0.15 * m**2 + 0.3 * a * m if world.is_curved else 0
    return response(world.outcome, 0.5 * a + world.through * m + curve + 0.8 * trait - 0.2 * period, rng)


def truth(world, size=2_000_000):
    """From potential outcomes with common noise. An ordinal outcome is judged on its top level."""
    rng = np.random.default_rng(0)
    trait, period = rng.standard_normal(size), rng.integers(0, world.periods, size)

    def mean(a, other):
        noise = np.random.default_rng(1)
        y = outcome(world, a, mediator(world, other, trait, period, noise), trait, period, noise)
        return np.mean(y == 3 if world.outcome == "ordinal" else y)

    (y00, y01), (y10, y11) = [[mean(a, other) for other in (0, 1)] for a in (0, 1)]
    return {"nie": (y01 - y00 + y11 - y10) / 2, "nde": (y10 - y00 + y11 - y01) / 2}


def trial(world, n, rng):
    person, period = np.divmod(np.arange(n * world.periods), world.periods)
    trait = rng.standard_normal(n)[person]
    a = (rng.integers(0, 2, n)[person] + period) % 2
    if world.is_dose:  # which follows the trait
        a = 0.5 + 0.5 * trait + rng.standard_normal(len(a))
    m = mediator(world, a, trait, period, rng)
    y = outcome(world, a, m, trait, period, rng)
    data = pd.DataFrame({"id": person, "period": period, "a": a, "m": m, "y": y})
    if world.gaps:
        data["m"] = data["m"].mask(rng.random(len(a)) < 2 * world.gaps * (y > np.median(y)))
    return data[rng.random(len(a)) >= world.absent]


def run(world, true, n, seed):
    data = trial(world, n, np.random.default_rng([seed, n]))
    types = {name: "count" for name, kind in (("m", world.mediator), ("y", world.outcome)) if kind == "count"}
    given = ROLES | {"types": types, "control": 0, "treated": 1, "seed": seed}
    designs = {"within": {"id": "id", "visit": "period"}}
    if n == 5000 and seed < 2:
        designs["ignored"] = {"id": False, "baseline": ["period"]}
    rows = []
    for design, roles in designs.items():
        table = mg.mediate(data, **given, **roles).tidy().query("scale == 'difference'")
        for effect, value in true.items():
            row = table[table["effect"] == effect].iloc[-1]
            rows.append((design, n, effect, value, row.estimate - value, row.lower <= value <= row.upper))
    return rows


if __name__ == "__main__":
    settings = options(__doc__, runs=200)
    rows = []
    for name in settings.only or WORLDS:
        world = (WORLDS | FURTHER)[name]
        true = truth(world)
        rows += [(name, *row) for row in at_both_sizes(run, settings, world, true)]
    results = pd.DataFrame(rows, columns=["world", "design", "people", "effect", "truth", "bias", "covered"])
    table = results.groupby(["world", "design", "people", "effect"]).agg(
        truth=("truth", "mean"), bias=("bias", "mean"), error=("bias", "sem"), coverage=("covered", "mean")
    )
    show(table, "crossover")
