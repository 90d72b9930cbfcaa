"""Do the intervals that `analyze` reports stay honest, although it selects the mediators on the same rows?"""

import numpy as np
import pandas as pd
from common import options, repeat, show
from trials import SCREENING_ROLES, screening_trial

import medgraph as mg

QUICK = {"replicates": 0, "delta": None, "n_jobs": 1}
THROUGH = {"m1": 0.55 * 0.4, "m2": 0.55 * 0.35}


def indirect_effects(result):
    if result is None:
        return pd.DataFrame(columns=["lower", "upper"])
    table = result.tidy()
    return table[table["effect"].isin(["nie", "iie"])]


def side_effects_only(n_candidates, n_moved, seed):
    """Treatment moves some candidates and the outcome, and no candidate carries anything.

    The first row is of the nominated mediators' effects, and the second takes in the possible ones' too.
    """
    rng = np.random.default_rng([seed, n_candidates])
    a = rng.integers(0, 2, 300)
    columns = {f"side{place}": 0.6 * a * (place < n_moved) + rng.standard_normal(300) for place in range(n_candidates)}
    data = pd.DataFrame(columns | {"a": a, "y": 0.3 * a + rng.standard_normal(300)})
    roles = {"treatment": "a", "outcome": "y", "candidates": "all"}
    found, false = mg.discover(data, **roles), [False, False]
    if found.mediators or found.possible_mediators:
        result = mg.analyze(data, **roles, **QUICK, seed=seed)
        tables = indirect_effects(result.effects), indirect_effects(result.possible)
        false = [bool(((rows["lower"] > 0) | (rows["upper"] < 0)).any()) for rows in tables]
    label = f"{n_moved} side effects among {n_candidates}"
    return [
        (label, bool(found.mediators), false[0], float(false[0])),
        (f"{label}, with possible", bool(found.mediators or found.possible_mediators), any(false), float(any(false))),
    ]


def true_mediators(seed):
    """The false coverage proportion: the share of the selected mediators whose interval misses their effect."""
    data = screening_trial(300, np.random.default_rng([seed, 2]))
    rows = indirect_effects(mg.analyze(data, **SCREENING_ROLES, **QUICK, seed=seed).effects)
    own = rows[rows["effect"] == "iie"] if len(rows) > 1 else rows
    missed = [not row.lower <= THROUGH.get(row.mediator, 0) <= row.upper for row in own.itertuples()]
    return [("two mediators", bool(missed), any(missed), np.mean(missed) if missed else 0.0)]


if __name__ == "__main__":
    settings = options(__doc__, runs=400)
    parts, rows = settings.only or ["few", "many", "mediators"], []
    for part, sizes in {"few": (20, 20), "many": (200, 40)}.items():
        if part in parts:
            rows += repeat(side_effects_only, settings, *sizes)
    if "mediators" in parts:
        rows += repeat(true_mediators, settings)
    columns = ["scenario", "something nominated", "some interval misses", "false coverage rate"]
    show(pd.DataFrame(rows, columns=columns).groupby("scenario").mean(), "selection")
