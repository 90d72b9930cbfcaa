"""Power and false discoveries among few candidates and among many, and the power at the stated detectable effect."""

import numpy as np
import pandas as pd
from common import options, repeat, show
from scipy import stats

import medgraph as mg
from medgraph.discovery.detectable import detectable_effect

ROLES = {"treatment": "a", "outcome": "y", "candidates": "all"}
BLOCK = 20
WIDE = ("plain", "binary outcome", "skewed candidates", "hidden factors", "no mediator", "factors behind the outcome")


def study(rng, n, n_candidates, n_mediators, n_side_effects, paths, world="plain"):
    """The data and its mediators. Among many candidates, blocks of 20 are correlated at 0.5."""
    a, noise = rng.integers(0, 2, n), rng.standard_normal((n_candidates, n))
    y = 0.3 * a + rng.standard_normal(n)
    if n_candidates >= 100:
        noise = (noise + np.repeat(rng.standard_normal((n_candidates // BLOCK, n)), BLOCK, axis=0)) / np.sqrt(2)
    if "factors" in world:
        factors = rng.standard_normal((3, n))
        noise = 0.8 * noise + rng.normal(0, 0.6 / np.sqrt(3), (n_candidates, 3)) @ factors
        if world == "factors behind the outcome":  # hidden confounding of mediators and outcome
            y += 0.3 * factors.sum(axis=0)
    if world == "skewed candidates":
        noise = np.exp(0.7 * noise) / 1.016  # an SD of one, and a skewness of 2.9
    moved = rng.permutation(n_candidates)[: n_mediators + n_side_effects]
    noise[moved] += paths[0] * a
    mediators = moved[: 0 if world == "no mediator" else n_mediators]
    y += paths[1] * noise[mediators].sum(axis=0)
    data = pd.DataFrame(noise.T, columns=[f"c{place}" for place in range(n_candidates)])
    y = (y > np.median(y)) * 1 if world == "binary outcome" else y
    return pd.concat([data, pd.DataFrame({"a": a, "y": y})], axis=1), {f"c{place}" for place in mediators}


def scored(found, truth):
    found = set(found)
    return len(found & truth) / len(truth) if truth else np.nan, len(found - truth) / max(len(found), 1)


def joint_test(data):
    """Both paths at p < 0.05 by t tests, with every candidate in the outcome's model."""
    names = data.columns.drop(["a", "y"])
    matrix = np.column_stack([np.ones(len(data)), data["a"], data[names]])
    inverse, df = np.linalg.inv(matrix.T @ matrix), len(data) - matrix.shape[1]
    slopes = inverse @ matrix.T @ data["y"].to_numpy()
    t = slopes / np.sqrt(np.diag(inverse) * np.square(data["y"] - matrix @ slopes).sum() / df)
    first = stats.ttest_ind(matrix[data["a"] == 1, 2:], matrix[data["a"] == 0, 2:]).pvalue
    return names[(first < 0.05) & (2 * stats.t.sf(np.abs(t[2:]), df) < 0.05)]


def wide(world, seed):
    data, truth = study(np.random.default_rng([seed, 2000]), 500, 2000, 10, 40, (0.4, 0.25), world)
    found = mg.discover(data, **ROLES)
    return [(world, *scored(found.mediators, truth), len(set(found.possible_mediators) - truth))]


def small(n, seed):
    """No mediator, but many strong side effects."""
    data, _ = study(np.random.default_rng([seed, n, 3]), n, 300, 0, 20, (1.5, 0), "skewed candidates")
    return [(n, bool(mg.discover(data, **ROLES).mediators))]


def narrow(n, paths, seed):
    data, truth = study(np.random.default_rng([seed, n]), n, 8, 3, 2, paths)
    found = mg.discover(data, **ROLES)
    rules = {
        "mediators": found.mediators,
        "with possible mediators": found.mediators + found.possible_mediators,
        "plain joint test": joint_test(data),
    }
    return [(n, rule, *scored(names, truth)) for rule, names in rules.items()]


def power(n, paths, n_candidates, seed):
    data, truth = study(np.random.default_rng([seed, n, 1]), n, n_candidates, 3, 2, paths)
    return [(n_candidates, f"{paths[0]} x {paths[1]}", n, scored(mg.discover(data, **ROLES).mediators, truth)[0])]


def detectable(n_candidates, world, seed):
    """A study with no mediator states its detectable effect. A new study then has one mediator of just that size."""
    rng, n = np.random.default_rng([seed, n_candidates, 2]), 300
    stated = mg.discover(study(rng, n, n_candidates, 0, 2, (0.5, 0), world)[0], **ROLES).computed
    if stated.mediators:
        return []
    size = detectable_effect(stated)
    data, _ = study(rng, n, n_candidates, 0, 2, (0.5, 0), world)
    mediator, slope = size.shift * data["a"] + rng.standard_normal(n), size.difference / size.shift
    if world == "binary outcome":  # near a risk of one half, the risk moves by a quarter of the log odds
        data["y"] = (rng.logistic(size=n) < 4 * slope * (mediator - mediator.mean())) * 1
    else:
        data["y"] += slope * mediator
    return [(n_candidates, world, size.difference, "c0" in mg.discover(data.assign(c0=mediator), **ROLES).mediators)]


def tabulate(rows, keys, values, name):
    groups = pd.DataFrame(rows, columns=[*keys, *values]).groupby(keys, sort=False)
    show(groups.mean().join(groups.sem().add_suffix(" SE")).assign(runs=groups.size()), f"nomination_{name}")


if __name__ == "__main__":
    settings = options(__doc__, runs=200)
    parts = settings.only or ["wide", "small", "narrow", "power", "detectable"]
    if worlds := [world for world in WIDE if "wide" in parts or world in parts]:
        rows = [row for world in worlds for row in repeat(wide, settings, world)]
        tabulate(rows, ["world"], ["power", "FDR", "false possible"], "wide")
    if "small" in parts:
        tabulate([row for n in (40, 80) for row in repeat(small, settings, n)], ["n"], ["any nominated"], "small")
    if "narrow" in parts:
        rows = repeat(narrow, settings, 500, (0.3, 0.15)) + repeat(narrow, settings, 200, (0.35, 0.2))
        tabulate(rows, ["n", "rule"], ["power", "FDR"], "narrow")
    if "power" in parts:
        sizes = ((0.3, 0.15), (0.4, 0.25), (0.6, 0.35))
        cells = [(n, paths, width) for width in (8, 200) for paths in sizes for n in (100, 250, 1000)]
        rows = [row for cell in cells for row in repeat(power, settings, *cell)]
        tabulate(rows, ["candidates", "paths", "n"], ["power"], "power")
    if "detectable" in parts:
        cells = [(8, "plain"), (8, "binary outcome"), (100, "plain")]
        rows = [row for cell in cells for row in repeat(detectable, settings, *cell)]
        tabulate(rows, ["candidates", "world"], ["stated effect", "power"], "detectable")
