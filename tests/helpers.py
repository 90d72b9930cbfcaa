import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
HIV = ROOT / "data" / "hiv.csv"
HIV_ROLES = {"treatment": "IC", "baseline": ["TIME"], "count": "count"}
ROLES = {"treatment": "a", "mediator": "m", "outcome": "y", "baseline": ["z"]}
QUICK = {"replicates": 0, "delta": None, "draws": 1000}
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="needs data that the project may not ship")


def linear_trial(n=400, seed=0, through=0.5, direct=0.4):
    """The indirect effect is 0.6 times `through`."""
    rng = np.random.default_rng(seed)
    a, z = rng.integers(0, 2, n), rng.standard_normal(n)
    m = 0.6 * a + 0.4 * z + rng.standard_normal(n)
    return pd.DataFrame({"a": a, "z": z, "m": m, "y": direct * a + through * m + 0.3 * z + rng.standard_normal(n)})


def rows(result, effect, scale="difference", **more):
    table = result.tidy(details=True)
    for name, value in {"effect": effect, "scale": scale, **more}.items():
        table = table[table[name] == value]
    return table


def row(result, effect, scale="difference", **more):
    (found,) = rows(result, effect, scale, **more).itertuples()
    return found


def page_words(folder):
    """The report without its tags, which part a column's name from its sentence. What was escaped stays so."""
    return re.sub(r"<[^>]+>", "", (folder / "report.html").read_text("utf-8"))


def width(found):
    return found.upper - found.lower


def expanded(table):
    return table.loc[table.index.repeat(table["count"])].drop(columns="count").reset_index(drop=True)


def counts_frame(counts):
    """An array of counts as a table with columns v0, v1, ... and count."""
    cells = pd.DataFrame(list(np.ndindex(*counts.shape)), columns=[f"v{axis}" for axis in range(counts.ndim)])
    return cells.assign(count=counts.ravel())


def random_table(seed, shape, mean=30):
    """No empty cell, and interactions of every order."""
    rng = np.random.default_rng(seed)
    log_mean = sum(rng.normal(0, 0.25, [size if rng.random() < 0.5 else 1 for size in shape]) for _ in range(6))
    return counts_frame(1 + rng.poisson(mean * np.exp(np.broadcast_to(log_mean, shape))))


def poisson_glm(table, generators):
    import statsmodels.api as sm

    formula = "count ~ " + " + ".join("*".join(f"C({name})" for name in term) for term in generators)
    return sm.GLM.from_formula(formula, table, family=sm.families.Poisson()).fit(tol=1e-12)
