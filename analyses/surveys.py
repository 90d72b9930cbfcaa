"""Weights, strata and clusters: bias at 5,000 people, coverage at 500, and discovery's false nominations.

Each world is analysed with its design and without. The truth is the mean of simulated potential outcomes in the
population that the sample is drawn from.
"""

from functools import cache

import numpy as np
import pandas as pd
from common import options, repeat, show
from scipy import special

import medgraph as mg

ROLES = {"treatment": "a", "mediator": "m", "outcome": "y", "baseline": ["z"], "draws": 1000, "n_jobs": 1}
DESIGNS = {
    "survey": {"weights": "w", "strata": "stratum", "cluster": "psu"},
    "schools": {"cluster": "psu"},
    "curved": {"weights": "w"},
}
CLUSTER_SIZE = {"survey": 10, "schools": 20, "curved": 1}
MINORITY = 0.2  # of the population, and half of a weighted sample


def people(world, n, rng, is_sample):
    """The data, and the potential outcomes as y(arm, the mediator's arm). The minority's paths are weaker."""
    size = CLUSTER_SIZE[world]
    psu = np.arange(n) // size
    stratum = psu % 10

    def shared(sd):
        return rng.normal(0, sd, n // size)[psu]

    minority = rng.random(n) < (0.5 if is_sample and world != "schools" else MINORITY)
    weights = np.where(minority, MINORITY, 1 - MINORITY) * rng.lognormal(0, 0.3, n)
    z, own_m, own_y = rng.standard_normal((3, n))
    a = rng.permutation(n // size)[psu] % 2 if world == "schools" else rng.integers(0, 2, n)
    if world == "curved":
        m = [np.exp((1.2 - 1.1 * minority) * arm + 0.3 * z + 0.6 * own_m) for arm in (0, 1)]
        chance = rng.random(n)

        def y(arm, other):
            return 1 * (chance < special.expit(-1.5 + 0.4 * arm + 1.5 * np.log(m[other]) + 0.3 * z**2))
    else:
        path = 1.2 - 1.0 * minority + (shared(0.4) + (stratum - 4.5) / 10 if world == "survey" else 0)
        rest_m, rest_y = 0.4 * z + shared(0.5) + own_m, 0.3 * z + shared(0.5) + own_y
        m = [path * arm + rest_m for arm in (0, 1)]

        def y(arm, other):
            return 0.8 * arm + 0.6 * m[other] + rest_y

    columns = {"a": a, "z": z, "m": np.where(a, m[1], m[0]), "y": np.where(a, y(1, 1), y(0, 0))}
    return pd.DataFrame(columns | {"w": weights, "stratum": stratum, "psu": psu}), y


@cache
def truth(world):
    y = people(world, 2_000_000, np.random.default_rng(0), is_sample=False)[1]
    both, treated, neither = y(1, 1).mean(), y(1, 0).mean(), y(0, 0).mean()
    return {"nie_treated": both - treated, "nde_control": treated - neither, "total": both - neither}


def estimates(world, n, seed):
    data = people(world, n, np.random.default_rng([n, seed]), is_sample=True)[0]
    rows = []
    for name, design in (("design", DESIGNS[world]), ("ignored", {"id": False})):
        if name == "ignored" and seed % 4:  # fewer runs show so large a failure
            continue
        table = mg.mediate(data, **ROLES, **design, randomized=True, seed=seed).tidy(details=True)
        table = table[table["scale"] == "difference"].set_index("effect")
        for effect, true in truth(world).items():
            found = table.loc[effect if effect in table.index else effect[:3]]
            rows.append({
                "world": world, "analysis": name, "effect": effect, "bias": found["estimate"] / true - 1,
                "covers": found["lower"] < true < found["upper"],
            })  # fmt: skip
    return rows


def nominations(design, seed):
    """No candidate mediates: half are moved by the treatment, and half bear on the outcome."""
    rng, n = np.random.default_rng(seed), 120 if design == "small" else 500  # Kish's size under the weights
    school = np.arange(n) // 25

    def noise():
        return rng.standard_normal(n) + (design == "schools") * rng.normal(0, 0.5, 20)[school]

    a = school % 2 if design == "schools" else rng.integers(0, 2, n)
    columns = {f"moved{k}": 1.5 * a + noise() for k in range(3)} | {f"linked{k}": noise() for k in range(3)}
    y = a + 0.7 * sum(columns[f"linked{k}"] for k in range(3)) + noise()
    data = pd.DataFrame(columns | {"a": a, "y": y})
    binary = (data > data.mean()).astype(int)[["a", "moved0", "linked0", "linked1", "y"]]
    given = {"weights": {"weights": "w"}, "schools": {"cluster": "school"}}.get(design, {})
    extra = {"w": rng.lognormal(0, 1.2, n), "school": school}
    rows = []
    for method, frame in (("ordered", data), ("undirected", data), ("loglinear", binary)):
        candidates = [name for name in frame if name not in ("a", "y")]
        found = mg.discover(
            frame.assign(**extra), treatment="a", outcome="y", candidates=candidates, id=False,
            method="ordered" if method == "ordered" else "undirected", **given,
        )  # fmt: skip
        absent = [("y", name) for name in candidates if name.startswith("moved")]
        if method == "ordered":  # an undirected graph rightly joins the causes of the outcome
            absent += [("a", name) for name in candidates if name.startswith("linked")]
        rows.append({
            "design": design, "method": method, "false mediator": bool(found.mediators),
            "false links": np.mean([found.graph.has_edge(*edge) for edge in absent]),
        })  # fmt: skip
    return rows


def main():
    settings = options(__doc__, runs=200)
    parts, runs = settings.only or ["coverage", "bias", "discovery"], settings.runs
    for part, n, column in (("coverage", 500, "covers"), ("bias", 5000, "bias")):
        if part in parts:
            settings.runs = runs if part == "coverage" else max(1, runs // 10)
            rows = pd.DataFrame([row for world in DESIGNS for row in repeat(estimates, settings, world, n)])
            show(rows.pivot_table(column, ["world", "analysis"], "effect"), f"surveys_{part}")
    if "discovery" in parts:
        settings.runs = runs
        rows = pd.DataFrame(
            [row for each in ("none", "small", "weights", "schools") for row in repeat(nominations, settings, each)]
        )
        show(rows.groupby(["method", "design"]).mean(), "surveys_discovery")


if __name__ == "__main__":
    main()
