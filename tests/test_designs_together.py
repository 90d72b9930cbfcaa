"""The designs in combination. The treatment moves the mediator only where g is 1, which the sample favours."""

import numpy as np
import pandas as pd
import pytest
from helpers import rows

import medgraph as mg

ROLES = {"treatment": "a", "mediator": "m", "outcome": "y", "baseline": "z", "form": "linear", "draws": 1000}
DESIGN = {"moderator": "g", "weights": "w", "cluster": "site", "strata": "region"}


def survey(n_rows_each, crosses, rng):
    """Half of the population has g = 1, where the effect through one measurement of the mediator is 0.5."""
    n = 600
    g = (rng.random(n) < 0.75) * 1
    people = pd.DataFrame({"p": range(n), "a": rng.integers(0, 2, n), "z": rng.standard_normal(n), "g": g})
    people = people.assign(w=np.where(g, 1.0, 3.0), site=np.arange(n) % 60, region=np.arange(n) % 3)
    data = people.merge(pd.DataFrame({"week": range(1, n_rows_each + 1)}), how="cross")
    if crosses:
        data["a"] = (data["a"] + data["week"]) % 2
    trait = rng.standard_normal(n)[data["p"]] * crosses
    data["m"] = data["a"] * data["g"] + 0.3 * data["z"] + trait + rng.standard_normal(len(data))
    return data.assign(y=0.5 * data["m"] + 0.2 * data["a"] + trait + rng.standard_normal(len(data)))


@pytest.mark.parametrize(
    ("n_rows_each", "crosses"), [(1, False), (2, False), (2, True)], ids=["once", "visits", "crossover"]
)
def test_a_weighted_clustered_study_with_a_moderator_finds_each_subgroups_effect(n_rows_each, crosses):
    data = survey(n_rows_each, crosses, np.random.default_rng(0))
    effects = mg.mediate(data, **ROLES, **DESIGN, id="p", visit="week")
    found, truth = rows(effects, "nie"), {"all": 0.25, "0": 0.0, "1": 0.5, "1 - 0": 0.5}
    assert set(found["subgroup"]) == set(truth) and found["sd"].max() < 0.15
    assert ((found["estimate"] - found["subgroup"].map(truth)).abs() < 3 * found["sd"]).all()


def test_competing_events_take_weights_and_a_moderator():
    data = survey(1, False, rng := np.random.default_rng(1))
    times = rng.exponential([np.exp(-0.7 * data["m"]), np.full(600, 2), np.full(600, 3)])
    data = data.assign(y=np.array(["relapse", "death", "alive"])[times.argmin(axis=0)], t=times.min(axis=0))
    effects = mg.mediate(data, **ROLES, **DESIGN, time="t", event="relapse", censored="alive", horizon=1)
    found = rows(effects, "nie", level="risk").set_index("subgroup")
    assert found.loc["0", "lower"] < 0 < found.loc["0", "upper"] and found.loc["1 - 0", "lower"] > 0
    assert found.loc["all", "estimate"] == pytest.approx(found.loc[["0", "1"], "estimate"].mean(), abs=0.02)


def test_with_visits_a_weight_may_not_change_within_a_person():
    data = survey(2, False, np.random.default_rng(0))
    with pytest.raises(mg.MedgraphError, match="weights must be the same on all"):
        mg.mediate(data.assign(w=data["week"]), **ROLES, weights="w", id="p", visit="week")
