"""The total effect's bias and coverage where dropout depends on a column that is in no model.

Each world is analysed by default, and on its complete cases. In the treated, those who do worse leave more often.
"""

import time

import numpy as np
import pandas as pd
from common import options, repeat, show
from scipy.special import expit

import medgraph as mg

N = 400
HORIZON = 1.0
TRUTH_ROWS = 1_000_000
ROLES = {"treatment": "a", "outcome": "y", "baseline": ["z"], "draws": 1000, "n_jobs": 1}


def people(a, normal):
    """A mediator m, a later measurement h that foretells the outcome, and the outcome's linear part."""
    z = normal()
    m = 0.6 * a + 0.4 * z + normal()
    h = 0.3 * a + 0.3 * m + normal()
    return pd.DataFrame({"a": a, "z": z, "m": m, "h": h}), 0.2 * a + 0.3 * m + 0.3 * z + 0.8 * h


def leaves(data, sign, rng):
    """About 30% of each arm. `sign` is standardised."""
    return rng.random(len(data)) < expit(-1 - 1.2 * sign * data["a"])


def continuous(a, rng):
    data, mean = people(a, lambda: rng.standard_normal(len(a)))
    return data.assign(y=mean + 0.7 * rng.standard_normal(len(a)))


def binary(a, rng):
    data, mean = people(a, lambda: rng.standard_normal(len(a)))
    return data.assign(y=(rng.random(len(a)) < expit(1.5 * mean - 0.7)) * 1.0)


def curved(a, rng):
    """The outcome bends in h, and its errors are skewed."""
    data, mean = people(a, lambda: rng.standard_normal(len(a)))
    return data.assign(y=mean + 0.25 * data["h"] ** 2 + 0.5 * (rng.gamma(2, size=len(a)) - 2))


def survival(a, rng):
    data, mean = people(a, lambda: rng.standard_normal(len(a)))
    event, end = rng.exponential(np.exp(mean)), rng.uniform(1, 3, len(a))
    return data.assign(y=(event <= end) * 1.0, time=np.minimum(event, end))


def lose_outcome(data, rng):
    lost = leaves(data, data["h"] - 0.6, rng)
    return data.assign(**{name: data[name].mask(lost) for name in ("y", "time") if name in data})


def lose_helper_too(data, rng):
    """A tenth leave before h is measured, by their baseline; the rest as before."""
    early = rng.random(len(data)) < expit(-2.4 - 0.7 * data["z"])
    data = lose_outcome(data, rng)
    return data.assign(h=data["h"].mask(early), y=data["y"].mask(early))


def long_format(a, rng):
    """Four rows a person, whose values are correlated at 0.6."""
    person = np.repeat(np.arange(len(a)), 4)

    def normal():
        return np.sqrt(0.6) * rng.standard_normal(len(a))[person] + np.sqrt(0.4) * rng.standard_normal(len(person))

    data, mean = people(a[person], normal)
    return data.assign(y=mean + 0.7 * normal(), person=person).drop(columns="h")


def lose_later_visits(data, rng):
    """After each visit a person may leave for good, by the outcome just seen."""
    goes = (rng.random(len(data)) < expit(-1.7 - (data["y"] - 0.9) * data["a"])).to_numpy().reshape(-1, 4)
    gone = ((np.cumsum(goes, axis=1) - goes) > 0).ravel()
    return data.assign(m=data["m"].mask(gone), y=data["y"].mask(gone))


INTERIM = {"mediator": "m", "candidates": ["m", "h"]}
AUXILIARY = {"mediator": "m", "auxiliary": ["h"]}
# By name: the complete data, the loss, the number of people, and the roles.
WORLDS = {
    "interim": (continuous, lose_helper_too, N, INTERIM),
    "interim-binary": (binary, lose_helper_too, N, INTERIM),
    "auxiliary": (continuous, lose_outcome, N, AUXILIARY),
    "auxiliary-binary": (binary, lose_outcome, N, AUXILIARY),
    "curved": (curved, lose_outcome, N, AUXILIARY),
    "visits": (long_format, lose_later_visits, N // 2, {"mediator": "m", "id": "person"}),
    "survival": (survival, lose_outcome, N, {**AUXILIARY, "time": "time", "horizon": HORIZON}),
}


def true_total(world):
    """Both arms on the same random numbers. For survival it is the difference in risk by the horizon."""
    means = []
    for arm in (0, 1):
        data = WORLDS[world][0](np.full(TRUTH_ROWS, arm), np.random.default_rng(0))
        means.append((data["y"] * (data["time"] <= HORIZON) if "time" in data else data["y"]).mean())
    return means[1] - means[0]


def run(world, truth, seed):
    draw, lose, n, roles = WORLDS[world]
    rng = np.random.default_rng([seed, list(WORLDS).index(world)])
    data, results = lose(draw(rng.integers(0, 2, n), rng), rng), []
    for analysis, missing in (("default", "impute"), ("complete cases", "drop")):
        start = time.process_time()
        table = mg.mediate(data, **ROLES, **roles, missing=missing, seed=seed).tidy()
        total = table.query("effect == 'total' and scale == 'difference' and level != 'rmst'").iloc[-1]
        error, covers = total["estimate"] / truth - 1, total["lower"] <= truth <= total["upper"]
        results.append((world, analysis, error, covers, time.process_time() - start))
    return results


if __name__ == "__main__":
    settings = options(__doc__, runs=500)
    results = [row for world in settings.only or WORLDS for row in repeat(run, settings, world, true_total(world))]
    table = pd.DataFrame(results, columns=["world", "analysis", "error", "covers", "seconds"])
    summary = table.groupby(["world", "analysis"], sort=False).agg(
        relative_bias=("error", "mean"),
        its_standard_error=("error", "sem"),
        coverage=("covers", "mean"),
        seconds_a_run=("seconds", "median"),
    )
    show(summary, "dropout")
