import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import ROLES, ROOT, linear_trial, row, width

import medgraph as mg

# From files/few_clusters.R, with clubSandwich 0.5.8: CR2 intervals with Satterthwaite's degrees of freedom.
CLUB_SANDWICH = {"a[1]": (-0.40377, 0.73092), "m": (0.21359, 0.42640)}


def test_few_clusters_give_the_intervals_of_clubsandwich():
    data = pd.read_csv(ROOT / "tests" / "files" / "few_clusters.csv")
    effects = mg.mediate(data, **ROLES, id="person", form="linear", draws=40_000)
    found = effects.coefficients().query("model == 'y'").set_index("term")
    for term, (lower, upper) in CLUB_SANDWICH.items():
        assert tuple(found.loc[term, ["lower", "upper"]]) == pytest.approx((lower, upper), abs=0.04 * (upper - lower))


def test_unequal_spread_gives_statsmodels_hc2_errors():
    rng = np.random.default_rng(0)
    a, z = 1 * (rng.random(1500) < 0.15), rng.standard_normal(1500)
    data = pd.DataFrame({"a": a, "z": z, "m": a + z + (1 + 2 * a) * rng.standard_normal(1500)})
    data["y"] = data["m"] + rng.standard_normal(1500)
    terms = {"mediator": ["a", "z"], "outcome": ["a", "m", "z"]}
    found = mg.mediate(data, **ROLES, terms=terms).coefficients().set_index(["model", "term"])["sd"]
    fit = smf.ols("m ~ a + z", data).fit()
    assert fit.HC2_se["a"] > 1.8 * fit.bse["a"]
    assert (found["m", "a[1]"], found["m", "z"]) == pytest.approx(tuple(fit.HC2_se[["a", "z"]]), rel=0.04)


def test_a_table_of_counts_gets_the_sandwich_of_its_rows():
    data = linear_trial(150).round().assign(times=np.arange(150) % 3 + 1)
    options = {"types": dict.fromkeys("zmy", "continuous"), "draws": 1000}
    from_rows = mg.mediate(data.loc[data.index.repeat(data["times"])].drop(columns="times"), **ROLES, **options)
    assert width(row(mg.mediate(data, **ROLES, count="times", **options), "nie")) == width(row(from_rows, "nie"))


def test_an_arm_of_one_participant_is_refused():
    data = linear_trial(200).assign(person=np.arange(200) // 10, a=1 * (np.arange(200) < 10))
    with pytest.raises(mg.MedgraphError, match="Each arm needs at least two"):
        mg.mediate(data, **ROLES, id="person")
