"""Bias and coverage where studies break the linear models' assumptions. Parts: rough, harder, widths, clusters."""

import numpy as np
import pandas as pd
from common import options, repeat, show
from rough_studies import HARDER, STUDIES, observe, truth

import medgraph as mg

COLUMNS = ["study", "rows", "effect", "level", "error", "sd", "width", "covered", "refused"]


def scored(name, n, data, roles, effects, seed):
    try:
        table = mg.mediate(data, **roles, draws=1000, seed=seed, n_jobs=1).tidy(details=True)
    except mg.MedgraphError:  # a refusal counts as a miss
        return [(name, n, effect, str(level), np.nan, np.nan, np.nan, False, True) for effect, level in effects]
    return [
        (
            name,
            n,
            row.effect,
            str(row.level),
            row.estimate - true,
            row.sd,
            row.upper - row.lower,
            row.lower <= true <= row.upper,
            False,
        )
        for row in table[table["scale"] == "difference"].itertuples()
        if (true := effects.get((row.effect, row.level))) is not None
    ]


def one_run(name, n, form, effects, seed):
    data, roles = observe((STUDIES | HARDER)[name], n, np.random.default_rng([seed, n, *name.encode()]))
    return scored(name, n, data, roles | {"form": form}, effects, seed)


def few_clusters(seed):
    """4 of 20 participants are treated, and each has 12 visits. Half of each variable's noise is the person's own."""
    rng, person = np.random.default_rng(seed), np.repeat(np.arange(20), 12)
    z, em, ey = (rng.standard_normal((3, 20))[:, person] + rng.standard_normal((3, 240))) / np.sqrt(2)
    a = (person < 4).astype(int)
    m = 0.5 * a + 0.4 * z + em
    data = pd.DataFrame({"person": person, "a": a, "z": z, "m": m, "y": 0.3 * a + 0.4 * m + 0.4 * z + ey})
    roles = {"treatment": "a", "mediator": "m", "outcome": "y", "baseline": "z", "id": "person"}
    return scored(
        "few clusters", 240, data, roles, {("nie", None): 0.2, ("nde", None): 0.3, ("total", None): 0.5}, seed
    )


def by_effect(rows):
    means = pd.DataFrame(rows, columns=COLUMNS).groupby(COLUMNS[:4], sort=False).mean()
    return means.assign(bias=(means["error"] / means["sd"]).abs())


def by_study(rows):
    """Each effect's coverage, and the largest bias in posterior SDs. Of an outcome's levels, the worst is shown."""
    means = by_effect(rows)
    table = means["covered"].groupby(COLUMNS[:3], sort=False).min().unstack(sort=False)
    return table.join(means[["bias", "refused"]].groupby(COLUMNS[:2]).max()).assign(
        mean=means["covered"].groupby(COLUMNS[:2]).mean()
    )


def runs(settings, names, sizes, form="adaptive"):
    rows = []
    for name in names:
        effects = truth((STUDIES | HARDER)[name])
        for n in sizes:
            rows += repeat(one_run, settings, name, n, form, effects)
    return rows


if __name__ == "__main__":
    settings = options(__doc__, runs=400)
    wanted = settings.only or ["rough", "harder", "widths", "clusters"]
    for part, listing in {"rough": STUDIES, "harder": HARDER}.items():
        if names := [name for name in listing if part in wanted or name in wanted]:
            show(by_study(runs(settings, names, (300, 1000))), f"{part} studies")
    if "widths" in wanted:
        adaptive, linear = (by_effect(runs(settings, ["linear"], (150, 1000), form)) for form in ("adaptive", "linear"))
        show((adaptive["width"] / linear["width"]).unstack("effect"), "adaptive width over linear")
    if "clusters" in wanted:
        show(by_study(repeat(few_clusters, settings)), "few clusters")
