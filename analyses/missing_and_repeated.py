"""Recovery, bias and coverage with missing values and with repeated visits."""

import numpy as np
import pandas as pd
from common import options, repeat, show
from scipy.special import expit
from trials import SCREENING_ROLES, screening_trial

import medgraph as mg

ROLES = {"treatment": "a", "mediator": "m", "outcome": "y", "baseline": ["z"], "n_jobs": 1}
TRUTH = {"nie": 0.3, "nde": 0.4, "total": 0.7}


def simple_trial(a, normal):
    z = normal()
    m = 0.6 * a + 0.4 * z + normal()
    return pd.DataFrame({"a": a, "z": z, "m": m, "y": 0.4 * a + 0.5 * m + 0.3 * z + normal()})


def with_dropout(data, rng):
    """A fifth of m and of y go missing at random: each depends, in the treated, on the other, which is then
    observed.
    """
    loses_m = rng.random(len(data)) < 0.5
    other = np.where(loses_m, data["y"] - 0.7, data["m"] - 0.6)
    lost = rng.random(len(data)) < expit(-0.5 + 1.5 * other * data["a"])
    return data.assign(m=data["m"].mask(lost & loses_m), y=data["y"].mask(lost & ~loses_m))


def visits(people, rng):
    """Each person's arm at three visits, and standard normals correlated at 0.5 within a person."""
    person = np.repeat(np.arange(people), 3)
    return (
        person,
        rng.integers(0, 2, people)[person],
        lambda: (rng.standard_normal(people)[person] + rng.standard_normal(3 * people)) / np.sqrt(2),
    )


def judged(label, effects):
    return [
        (label, row.effect, row.estimate / TRUTH[row.effect] - 1, row.lower <= TRUTH[row.effect] <= row.upper)
        for row in effects.tidy().itertuples()
        if row.effect in TRUTH
    ]


def dropout(seed):
    rng = np.random.default_rng([seed, 1])
    data = with_dropout(simple_trial(rng.integers(0, 2, 500), lambda: rng.standard_normal(500)), rng)
    dropped = mg.mediate(data, **ROLES, missing="drop", draws=1000, seed=seed)
    return judged("default", mg.mediate(data, **ROLES, seed=seed)) + judged('missing="drop"', dropped)


def repeated(seed):
    person, a, normal = visits(150, np.random.default_rng([seed, 2]))
    data = simple_trial(a, normal).assign(person=person)
    ignored = mg.mediate(data, **ROLES, id=False, draws=1000, seed=seed)
    return judged("with id", mg.mediate(data, **ROLES, id="person", seed=seed)) + judged("id=False", ignored)


def nominations(seed):
    rng = np.random.default_rng([seed, 3])
    complete = screening_trial(1000, rng)
    # Each value's chance of being lost averages 5% and depends on the arm, which is always known.
    lost = (rng.random(complete.shape) < 0.03 + 0.04 * complete[["a"]].to_numpy()) & (complete.columns != "a")
    person, a, normal = visits(300, rng)
    clustered = screening_trial(900, rng, a=a, normal=normal)
    cases = {
        "complete, n = 1,000": (complete, {}),
        "5% of each column missing": (complete.mask(lost), {}),
        "900 independent rows": (screening_trial(900, rng), {}),
        "300 independent rows": (screening_trial(300, rng), {}),
        "300 people x 3 visits, with id": (clustered.assign(person=person), {"id": "person"}),
        "300 people x 3 visits, id ignored": (clustered, {}),
    }
    found = {
        label: set(mg.discover(data, **SCREENING_ROLES, **more, seed=seed).mediators)
        for label, (data, more) in cases.items()
    }
    return [(label, names == {"m1", "m2"}, bool(names - {"m1", "m2"})) for label, names in found.items()]


if __name__ == "__main__":
    settings = options(__doc__, runs=500)
    parts = settings.only or ["nominations", "dropout", "repeated"]
    if "nominations" in parts:
        table = pd.DataFrame(repeat(nominations, settings), columns=["data", "exact recovery", "a false nomination"])
        show(table.groupby("data", sort=False).mean(), "nominations with missing values and repeated visits")
    for run in (dropout, repeated):
        if run.__name__ in parts:
            table = pd.DataFrame(repeat(run, settings), columns=["analysis", "effect", "relative bias", "coverage"])
            show(table.groupby(["analysis", "effect"], sort=False).mean(), run.__name__)
