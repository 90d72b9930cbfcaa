"""Studies that are each large in one way, with their arguments."""

from functools import partial

import numpy as np
import pandas as pd
from trials import mixed_trial

ROLES = {"treatment": "a", "outcome": "y", "baseline": ["z", "w"], "candidates": "m*"}


def _people(n, rng):
    return pd.DataFrame({"a": rng.integers(0, 2, n), "z": rng.standard_normal(n), "w": rng.integers(0, 2, n)})


def many_sites(rng, n=1500, n_sites=150):
    data, site = _people(n, rng), rng.integers(0, n_sites, n)
    shared = rng.normal(0, 0.4, n_sites)[site]
    m1 = 0.6 * data["a"] + shared + rng.standard_normal(n)
    y = 0.5 * m1 + 0.3 * data["a"] + shared + rng.standard_normal(n)
    data = data.assign(site=[f"s{number}" for number in site], m1=m1, m2=rng.standard_normal(n), y=y)
    return data, ROLES | {"baseline": ["z", "w", "site"]}


def many_mediators(size, is_ordinal, rng, n=600):
    data = _people(n, rng)
    values = (0.7 * data["a"] + 0.2 * data["z"]).to_numpy() + rng.standard_normal((size, n))
    if is_ordinal:
        values = np.digitize(values, [-0.6, 0.1, 0.7, 1.4])
    y = 0.3 * (data["a"] + data["z"] + values.sum(axis=0)) + rng.standard_normal(n)
    return data.assign(**{f"m{place}": column for place, column in enumerate(values)}, y=y), ROLES


def large_survival_trial(rng, n=60_000):
    data = _people(n, rng)
    m1 = 0.6 * data["a"] + rng.standard_normal(n)
    time, censored = rng.exponential(np.exp(-0.4 * m1 - 0.2 * data["a"] - 0.2 * data["z"])), rng.exponential(2, n)
    data = data.assign(m1=m1, m2=rng.standard_normal(n), t=np.minimum(time, censored), y=1 * (time < censored))
    return data, ROLES | {"time": "t"}


def small_ordinal_trial(rng):
    """For `mediate`, with a continuous, a binary and an ordinal mediator."""
    data, _ = mixed_trial(300, 3, rng)
    roles = {"treatment": "a", "mediator": ["c0", "c1", "c2"], "outcome": "y", "baseline": ["z1", "z2"]}
    return data.assign(y=np.digitize(data["y"], data["y"].quantile([0.2, 0.4, 0.6, 0.8]))), roles


RUNS = {
    "1,500 rows, a baseline factor of 150 sites": many_sites,
    "600 rows, 10 ordinal mediators": partial(many_mediators, 10, True),
    "600 rows, 20 continuous mediators": partial(many_mediators, 20, False),
    "60,000 rows, survival outcome": large_survival_trial,
}
