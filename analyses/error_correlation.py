"""The tipping point rho beside the true correlation of the errors, where a confounder creates the whole effect."""

import numpy as np
import pandas as pd
from common import options, repeat, show

import medgraph as mg

# Each has variance one.
CONFOUNDERS = {
    "binary": lambda rng, n: 2.0 * rng.integers(0, 2, n) - 1,
    "normal": lambda rng, n: rng.standard_normal(n),
    "skewed": lambda rng, n: rng.exponential(size=n) - 1,
}
OUTCOMES = ("continuous", "binary", "ordinal", "survival")


def confounded_trial(confounder, outcome, coefficient, n, rng):
    """The data, the roles, and the correlation of the two errors. The mediator has no effect."""
    a, z, u = rng.integers(0, 2, n), rng.standard_normal(n), CONFOUNDERS[confounder](rng, n)
    if outcome == "continuous":
        noise = rng.standard_normal(n)
    else:
        noise = rng.gumbel(size=n) if outcome == "survival" else rng.logistic(size=n)
    errors = coefficient * u + np.stack([rng.standard_normal(n), noise])
    latent = 0.4 * a + 0.3 * z + errors[1]
    data = pd.DataFrame({"a": a, "z": z, "m": a + 0.4 * z + errors[0], "y": latent})
    roles = {"treatment": "a", "mediator": "m", "outcome": "y", "baseline": "z"}
    if outcome == "survival":
        event, censored = np.exp(-latent), rng.uniform(0, 4, n)
        data, roles["time"] = data.assign(y=(event < censored) * 1, t=np.minimum(event, censored)), "t"
    elif outcome != "continuous":
        data["y"] = np.digitize(latent, [0] if outcome == "binary" else [-1.5, 0, 1.5])
    return data, roles, np.corrcoef(errors)[0, 1]


def run(confounder, outcome, coefficient, seed):
    data, roles, truth = confounded_trial(confounder, outcome, coefficient, 5000, np.random.default_rng([seed, 15]))
    effects = mg.mediate(data, **roles, draws=1000, seed=seed, n_jobs=1)
    point = mg.assess_sensitivity(effects, delta=0).tipping_points.iloc[0]
    return [(confounder, outcome, coefficient, truth, point["rho"], point["rho"] - truth)]


if __name__ == "__main__":
    settings = options(__doc__, runs=10)
    cells = [(kind, outcome, size) for kind in CONFOUNDERS for outcome in OUTCOMES for size in (0.5, 1, 2)]
    table = pd.DataFrame(
        [row for cell in cells for row in repeat(run, settings, *cell)],
        columns=["confounder", "outcome", "coefficient", "true", "rho", "error"],
    )
    show(table.groupby(["confounder", "outcome", "coefficient"], sort=False).mean(), "error correlation")
