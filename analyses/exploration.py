"""With no treatment, how many of a graph's edges does `discover` find, and how many false ones?

Six variables form a chain, and four more are apart. There are 500 rows.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
from common import options, repeat, show

import medgraph as mg

ROWS, NAMES = 500, [f"v{place}" for place in range(10)]
CHAIN = set(pairwise(NAMES[:6]))


def normal(rng, rows=ROWS):
    values = rng.standard_normal((10, rows))
    for place in range(1, 6):
        values[place] += 0.4 * values[place - 1]
    return pd.DataFrame(values.T, columns=NAMES)


def binary(rng, rows=ROWS):
    values = rng.random((10, rows)) < 0.5
    for place in range(1, 6):
        values[place] = values[place - 1] ^ (rng.random(rows) < 0.33)
    return pd.DataFrame(values.T.astype(int), columns=NAMES)


def with_gaps(data, rng):
    return data.mask(rng.random(data.shape) < 0.1)


def clustered(draw, rng):
    """Half of the rows repeat their cluster's first row."""
    data, site = draw(rng), np.arange(ROWS) // 10
    rows = np.where(rng.random(ROWS) < 0.5, site * 10, np.arange(ROWS))
    return data.iloc[rows].reset_index(drop=True).assign(site=site)


def skewed(rng):
    return np.exp(normal(rng) / 2)


def mixed(rng):
    data = normal(rng)
    return data.assign(v0=data["v0"] > 0, v5=np.digitize(data["v5"], [-1, 0, 1]), v6=data["v6"] > 1)


VOUCHED = {"missing_codes": []}
SCENARIOS = {
    "binary": (binary, {}),
    "binary, by AIC": (binary, {"criterion": "aic"}),
    "binary, 10% missing": (lambda rng: with_gaps(binary(rng), rng), {}),
    "binary, clustered": (lambda rng: clustered(binary, rng), {"cluster": "site"}),
    "normal": (normal, {}),
    "normal, 10% missing": (lambda rng: with_gaps(normal(rng), rng), {}),
    "normal, clustered": (lambda rng: clustered(normal, rng), {"cluster": "site"}),
    "skewed": (skewed, VOUCHED),
    "mixed": (mixed, {}),
}


def run(name, seed):
    draw, arguments = SCENARIOS[name]
    graph = mg.discover(draw(np.random.default_rng([seed, 17])), **arguments, seed=seed).graph
    edges = {tuple(sorted(edge)) for edge in graph.edges}
    return [(name, len(edges & CHAIN) / len(CHAIN), len(edges - CHAIN), edges == CHAIN)]


if __name__ == "__main__":
    settings = options(__doc__, runs=100)
    rows = [row for name in settings.only or SCENARIOS for row in repeat(run, settings, name)]
    table = pd.DataFrame(rows, columns=["scenario", "true edges found", "false edges, of 40 pairs", "exact graph"])
    show(table.groupby("scenario", sort=False).mean(), "exploration")
