"""The bias of each mediator's effect at n = 5,000, with correlated mediators and a confounder that treatment moves."""

import numpy as np
import pandas as pd
from common import options, repeat, show
from scipy.special import expit

import medgraph as mg

ROLES = {"treatment": "a", "mediator": ["m1", "m2"], "confounders": ["l"], "baseline": ["z"], "outcome": "y"}


def confounder(arm, z, noise):
    return 0.5 * arm + 0.3 * z + noise[0]


def first(arm, z, noise):
    return 0.5 * arm + 0.4 * confounder(arm, z, noise) + 0.3 * z + noise[1]


def second(arm, m1, z, noise):
    return 0.4 * arm + 0.5 * m1 + 0.3 * confounder(arm, z, noise) + noise[2]


def outcome_mean(is_binary, arm, m1, m2, z, noise):
    eta = 0.3 * arm + 0.4 * m1 + 0.5 * m2 + 0.4 * confounder(arm, z, noise) + 0.3 * z - 0.8
    return expit(eta) if is_binary else eta


def truth(is_binary, size=2_000_000):
    """By the definitions in docs/methods.md, on a large population with three independent copies of the noise."""
    rng = np.random.default_rng(0)
    z, (own, joint, apart) = rng.standard_normal(size), rng.standard_normal((3, 3, size))

    def mediators(arm1, arm2, noise):
        return first(arm1, z, noise), second(arm2, first(arm1, z, noise), z, noise)

    def mean(arm, m1, m2):
        return outcome_mean(is_binary, arm, m1, m2, z, own).mean()

    def alone(place, arm, moved):
        values = list(mediators(arm, arm, joint))
        values[place] = mediators(moved, moved, apart)[place]
        return mean(arm, *values)

    def chain(arm, arm1, arm2):
        return mean(arm, *mediators(arm1, arm2, joint))

    effects = {
        ("iie", f"m{place + 1}"): np.mean([alone(place, arm, 1) - alone(place, arm, 0) for arm in (0, 1)])
        for place in (0, 1)
    }
    effects["sie", "m1"] = (chain(0, 1, 0) - chain(0, 0, 0) + chain(1, 1, 1) - chain(1, 0, 1)) / 2
    effects["sie", "m2"] = (chain(0, 1, 1) - chain(0, 1, 0) + chain(1, 0, 1) - chain(1, 0, 0)) / 2
    return effects


def trial(is_binary, n, rng):
    a, z, noise = rng.integers(0, 2, n), rng.standard_normal(n), rng.standard_normal((3, n))
    m1 = first(a, z, noise)
    m2 = second(a, m1, z, noise)
    mean = outcome_mean(is_binary, a, m1, m2, z, noise)
    y = (rng.random(n) < mean).astype(int) if is_binary else mean + rng.standard_normal(n)
    return pd.DataFrame({"a": a, "z": z, "l": confounder(a, z, noise), "m1": m1, "m2": m2, "y": y})


def run(is_binary, true, seed):
    data = trial(is_binary, 5000, np.random.default_rng([seed, 5]))
    tables = [
        mg.mediate(data, **ROLES, order=order, draws=1000, seed=seed, n_jobs=1).tidy() for order in (None, ["m1", "m2"])
    ]
    return [
        (
            "binary" if is_binary else "continuous",
            row.effect,
            row.mediator,
            row.estimate / value - 1,
            row.lower <= value <= row.upper,
        )
        for row in pd.concat(tables).query("scale == 'difference'").itertuples()
        if (value := true.get((row.effect, row.mediator)))
    ]


if __name__ == "__main__":
    settings = options(__doc__, runs=100)
    rows = [row for is_binary in (False, True) for row in repeat(run, settings, is_binary, truth(is_binary))]
    results = pd.DataFrame(rows, columns=["outcome", "effect", "mediator", "bias", "covered"])
    table = results.groupby(["outcome", "effect", "mediator"]).agg(
        bias=("bias", "mean"), error=("bias", "sem"), coverage=("covered", "mean")
    )
    show(table, "several mediators")
