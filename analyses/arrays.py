"""What the pre-screen of an array changes: in the nominations, and in their stability.

`loss` compares discovery with and without the pre-screen. `stability` compares, on the same half-samples, a search of
the whole study's shortlist with a fresh pre-screen of each half. In `crowded` the treatment moves far more candidates
than a shortlist can hold.
"""

from unittest.mock import patch

import numpy as np
import pandas as pd
from common import options, repeat, show

import medgraph as mg
from medgraph.core import limits

ROLES = {"treatment": "arm", "outcome": "y", "baseline": "age", "candidates": "g*"}
TRUE = {f"g{number}" for number in range(8)}
HALVES = 6


def draw(seed, n_rows, n_columns, n_moved=40):
    """Eight modest mediators among skewed candidates that share five hidden factors."""
    rng = np.random.default_rng(seed)
    arm, age = rng.integers(2, size=n_rows), rng.normal(size=n_rows)
    values = rng.normal(size=(n_columns, n_rows)) + rng.normal(0, 0.2, (n_columns, 5)) @ rng.normal(size=(5, n_rows))
    values[:n_moved] += 0.45 * arm
    values = np.exp(0.3 * values) / 0.3
    y = 0.22 * values[:8].sum(axis=0) + 0.5 * age + rng.normal(size=n_rows)
    frame = pd.DataFrame(values.T, columns=[f"g{number}" for number in range(n_columns)], copy=False)
    return frame.assign(arm=arm, age=age, y=y)


def scored(search, mediators):
    found = set(mediators)
    return {"search": search, "power": len(found & TRUE) / len(TRUE), "false": len(found - TRUE)}


def loss(seed):
    data = draw(seed, 600, 6_000)
    shortlisted = mg.discover(data, **ROLES).mediators
    with patch.object(limits, "WIDE", limits.COLUMNS):
        return [scored("pre-screened", shortlisted), scored("all candidates", mg.discover(data, **ROLES).mediators)]


def crowded(seed):
    return [scored("pre-screened", mg.discover(draw(seed, 600, 20_000, n_moved=10_000), **ROLES).mediators)]


def stability(seed):
    data, rng, rows = draw(seed, 1_000, 20_000), np.random.default_rng([seed, 1]), []
    whole = mg.discover(data, **ROLES).computed
    place = pd.Index(data["age"]).get_indexer(whole.study.values("age"))
    for _ in range(HALVES):
        is_in = rng.permutation(len(data)) < len(data) // 2
        findings, _ = whole.finder.findings(is_in[place][None].astype(float))
        rows.append(scored("the whole study's shortlist", findings[0].mediators))
        rows.append(scored("pre-screened again", mg.discover(data[is_in], **ROLES).mediators))
    return rows


if __name__ == "__main__":
    settings = options(__doc__, runs=50)
    for part in (loss, crowded, stability):
        if not settings.only or part.__name__ in settings.only:
            table = pd.DataFrame(repeat(part, settings)).groupby("search")
            show(table.mean().assign(searches=table.size()), f"arrays_{part.__name__}")
