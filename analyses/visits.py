"""Mediators measured at several visits: bias at 5,000 people and coverage at 500, beside an analysis of one visit.

The truth comes from simulated potential outcomes. A donor with the same baseline supplies the mediator's history, and
one's own confounders and outcomes respond to it.
"""

import numpy as np
import pandas as pd
from common import options, repeat, show
from scipy.special import expit

import medgraph

VISITS = 3
ROLES = {"treatment": "a", "mediator": "m", "outcome": "y", "baseline": ["z"], "draws": 1000, "n_jobs": 1}


def feedback(a, z, rng, given=None):
    """The mediator moves a later confounder, and the outcome moves the next mediator."""
    c = m = y = 0
    for visit in range(VISITS):
        noise = rng.standard_normal((3, len(z)))
        c = 0.3 * a + 0.5 * m + 0.2 * c + noise[0]
        m = 0.7 * a + 0.3 * z + 0.3 * c + 0.2 * m + 0.1 * y + noise[1] if given is None else given[visit]
        y = 0.3 * a + 0.3 * z + 0.4 * m + 0.5 * c + 0.4 * y + noise[2]
        yield {"c": c, "m": m, "y": y}


def curved(a, z, rng, given=None):
    """The mediator's effect levels off and differs by arm, and the baseline acts through a curve."""
    m = y = 0
    for visit in range(VISITS):
        noise = rng.standard_normal((2, len(z)))
        m = 0.8 * a + 0.6 * np.abs(z) + 0.4 * m - 0.8 + noise[0] if given is None else given[visit]
        y = 0.3 * a + 0.6 * np.abs(z) + 1.5 * np.tanh(m / 2) + 0.25 * a * m + 0.4 * y + noise[1]
        yield {"m": m, "y": y}


def survival(a, z, rng, given=None):
    """Here `y` is the risk by the end of each interval, and `hazard` holds within it."""
    m, total = 0, 0
    for visit in range(VISITS):
        m = 0.8 * a + 0.3 * z + 0.4 * m + rng.standard_normal(len(z)) if given is None else given[visit]
        hazard = 0.25 * np.exp(-0.2 * a + 0.3 * z - 0.6 * m)
        total = total + hazard
        yield {"m": m, "hazard": hazard, "y": -np.expm1(-total)}


WORLDS = {"feedback": feedback, "curved": curved, "survival": survival}


def truth(world, n=1_000_000):
    """At the last visit."""
    z = np.random.default_rng(0).standard_normal(n)

    def mean(arm, donor_arm=None):
        donor = None if donor_arm is None else [row["m"] for row in world(donor_arm, z, np.random.default_rng(1))]
        return list(world(arm, z, np.random.default_rng(2), donor))[-1]["y"].mean()

    (low, moved), (direct, high) = ([mean(arm, donor) for donor in (0, 1)] for arm in (0, 1))
    return {
        "nie": (moved - low + high - direct) / 2,
        "nde": (direct - low + high - moved) / 2,
        "total": mean(1) - mean(0),
    }


def long_data(world, n, seed):
    """People with high outcomes drop out more often. With survival, people are censored at random."""
    rng = np.random.default_rng([seed, n])
    a, z = rng.integers(0, 2, n), rng.standard_normal(n)
    there, frames = np.ones(n, bool), []
    time, event = np.minimum(rng.exponential(12, n), VISITS), np.zeros(n, int)
    for visit, values in enumerate(world(a, z, rng)):
        frames.append(pd.DataFrame({"id": np.arange(n), "visit": visit, "a": a, "z": z, **values})[there])
        if world is survival:
            at = visit + rng.exponential(1 / values["hazard"])
            happens = there & (at < np.minimum(time, visit + 1))
            time, event = np.where(happens, at, time), event | happens
            there = time > visit + 1
        else:
            there = there & (rng.random(n) > expit(-2.6 + 0.5 * values["y"]))
    data = pd.concat(frames, ignore_index=True)
    return data.assign(y=event[data["id"]], time=time[data["id"]]) if world is survival else data


def run(name, n, true, with_one_visit, seed):
    data = long_data(WORLDS[name], n, seed)
    roles = ROLES | {"seed": seed}
    roles |= {"feedback": {"confounders": ["c"]}, "curved": {}, "survival": {"time": "time", "horizon": VISITS}}[name]
    tables = {"visits": medgraph.mediate(data, id="id", visit="visit", **roles).tidy()}
    tables["visits"] = tables["visits"][tables["visits"]["visit"] == tables["visits"]["visit"].max()]
    if with_one_visit:  # what people do today: the last visit, or with survival the first
        tables["one visit"] = medgraph.mediate(
            data[data["visit"] == (name != "survival") * (VISITS - 1)], **roles
        ).tidy()
    return [
        {
            "world": name, "n": n, "analysis": analysis, "effect": row.effect, "truth": true[row.effect],
            "relative_error": row.estimate / true[row.effect] - 1,
            "covered": row.lower <= true[row.effect] <= row.upper,
        }
        for analysis, table in tables.items()
        for row in table.itertuples()
        if row.effect in true and row.scale == "difference" and row.level != "rmst"
    ]  # fmt: skip


def main():
    settings = options(__doc__, runs=200)
    runs, rows = settings.runs, []
    for name in settings.only or WORLDS:
        true = truth(WORLDS[name])
        for n, settings.runs in ((5000, max(runs // 10, 10)), (500, runs)):
            rows += repeat(run, settings, name, n, true, n == 5000)
        groups = pd.DataFrame(rows).groupby(["world", "n", "analysis", "effect"], sort=False)
        error = "relative_error"
        table = groups.agg(
            truth=("truth", "first"), bias=(error, "mean"), se=(error, "sem"), coverage=("covered", "mean")
        )
        show(table.assign(runs=groups.size()), "visits")


if __name__ == "__main__":
    main()
