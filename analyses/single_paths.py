"""Bias at 5,000 people and coverage at 500, for the single paths of a chain of mediators."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import at_both_sizes, options, show

import medgraph as mg


class World(NamedTuple):
    length: int
    is_curved: bool = False  # the first mediator acts by curves, and the second by a line, so paths stay identified


WORLDS = {"two": World(2), "three": World(3), "curved": World(2, is_curved=True)}


def response(world, a, z, earlier, noise):
    bend = 0.2 * earlier[0] ** 2 if world.is_curved and earlier else 0
    return 0.8 * a + 0.3 * z + 0.6 * sum(earlier) + bend + noise


def truth(world, size=1_000_000):
    """From nested potential outcomes, with one path treated at a time. The paths do not interact in these worlds."""
    rng, places = np.random.default_rng(0), range(world.length)
    z, *noise = rng.standard_normal((world.length + 1, size))

    def value(route, treated):
        earlier = [value((place, *route), treated) for place in range(route[0])]
        return response(world, route == treated, z, earlier, noise[route[0]])

    def mean(treated):
        return response(world, 0, z, [value((place,), treated) for place in places], 0).mean()

    paths = [path for length in places for path in combinations(places, length + 1)]
    return {" > ".join(f"m{place + 1}" for place in path): mean(path) - mean(None) for path in paths}


def trial(world, n, rng):
    a, z, columns = rng.integers(0, 2, n), rng.standard_normal(n), {}
    for name in [*(f"m{place + 1}" for place in range(world.length)), "y"]:
        columns[name] = response(world, a, z, list(columns.values()), rng.standard_normal(n))
    return pd.DataFrame({"a": a, "z": z, **columns})


def run(world, true, n, seed):
    data = trial(world, n, np.random.default_rng([seed, n]))
    chain = list(data.columns[2:-1])
    given = {"treatment": "a", "outcome": "y", "baseline": ["z"], "draws": 1000, "n_jobs": 1, "seed": seed}
    table = mg.mediate(data, mediator=chain, order=chain, **given).tidy()
    found = {row.mediator: row for row in table.query("effect == 'path'").itertuples()}
    rows = []
    for path, value in true.items():
        row = found.get(path)
        numbers = (row.estimate / value - 1, float(row.lower <= value <= row.upper)) if row else (np.nan, np.nan)
        rows.append((n, path, value, row is not None, *numbers))
    if n == 5000 and seed < 2:  # what ignoring the chain gives: the last mediator as though it were the only one
        (row,) = mg.mediate(data, mediator=chain[-1], **given).tidy().query("effect == 'nie'").itertuples()
        value = true[chain[-1]]
        rows.append((n, f"{chain[-1]}, chain ignored", value, True, row.estimate / value - 1, np.nan))
    return rows


if __name__ == "__main__":
    settings = options(__doc__, runs=200)
    rows = []
    for name in settings.only or WORLDS:
        world, true = WORLDS[name], truth(WORLDS[name])
        rows += [(name, *row) for row in at_both_sizes(run, settings, world, true)]
    results = pd.DataFrame(rows, columns=["world", "people", "path", "truth", "given", "bias", "covered"])
    table = results.groupby(["world", "people", "path"]).agg(
        truth=("truth", "mean"),
        given=("given", "mean"),
        bias=("bias", "mean"),
        error=("bias", "sem"),
        coverage=("covered", "mean"),
    )
    show(table, "single paths")
