"""Do the intervals that `analyze` reports stay honest, although it selects the mediators on the same rows?"""

import numpy as np
import pandas as pd
from common import options, repeat, show
from trials import SCREENING_ROLES, screening_trial

import medgraph as mg

QUICK = {"replicates": 0, "delta": None, "n_jobs": 1}
THROUGH = {"m1": 0.55 * 0.4, "m2": 0.55 * 0.35}


def indirect_effects(data, seed, **arguments):
    table = mg.analyze(data, **arguments, **QUICK, seed=seed).tidy()
    return table[table["effect"].isin(["nie", "iie"])]


def side_effects_only(seed):
    """Treatment moves all 20 candidates and the outcome, and no candidate carries anything."""
    rng = np.random.default_rng([seed, 20])
    a = rng.integers(0, 2, 300)
    data = pd.DataFrame({f"side{number}": 0.6 * a + rng.standard_normal(300) for number in range(20)})
    data = data.assign(a=a, y=0.3 * a + rng.standard_normal(300))
    roles = {"treatment": "a", "outcome": "y", "candidates": "all"}
    if not mg.discover(data, **roles).mediators:
        return [("20 side effects", False, False, 0.0)]
    rows = indirect_effects(data, seed, **roles)
    false = bool(((rows["lower"] > 0) | (rows["upper"] < 0)).any())
    return [("20 side effects", True, false, float(false))]


def true_mediators(seed):
    """The false coverage proportion: the share of the selected mediators whose interval misses their effect."""
    rows = indirect_effects(screening_trial(300, np.random.default_rng([seed, 2])), seed, **SCREENING_ROLES)
    own = rows[rows["effect"] == "iie"] if len(rows) > 1 else rows
    missed = [not row.lower <= THROUGH.get(row.mediator, 0) <= row.upper for row in own.itertuples()]
    return [("two mediators", bool(missed), any(missed), np.mean(missed) if missed else 0.0)]


if __name__ == "__main__":
    settings = options(__doc__, runs=400)
    rows = repeat(side_effects_only, settings) + repeat(true_mediators, settings)
    columns = ["scenario", "something nominated", "some interval misses", "false coverage rate"]
    show(pd.DataFrame(rows, columns=columns).groupby("scenario").mean(), "selection")
