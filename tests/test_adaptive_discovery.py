import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from rough_discovery import ROLES, WORLDS, says_yes

import medgraph as mg
from medgraph.discovery.spread import spread_in_model
from medgraph.regression.design import study_design
from medgraph.regression.fitting import WeightedDesign
from medgraph.regression.terms.spline import Spline


def sample(name, n=1000, seed=0):
    data, arguments = WORLDS[name].make(n, np.random.default_rng(seed))
    return data, ROLES | arguments


@pytest.mark.parametrize("name", WORLDS)
def test_rough_worlds_get_the_right_answer(name):
    assert sum(says_yes(name, 1000, seed, "adaptive") == WORLDS[name].is_true for seed in range(10)) >= 8


def test_unequal_arms_and_spread_keep_the_false_positive_rate():
    linear, adaptive = (
        sum(says_yes("unequal arms and spread", 300, seed, form) for seed in range(150))
        for form in ("linear", "adaptive")
    )
    assert adaptive <= 7 < linear


def test_the_spread_ratio_is_whites_variance_over_the_models():
    rng = np.random.default_rng(0)
    a, z = (rng.random(2000) < 0.2) * 1.0, rng.standard_normal(2000)
    matrix, y = np.array([np.ones(2000), a, z]), a + z + (1 + a) * rng.standard_normal(2000)
    fit = sm.OLS(y, matrix.T).fit()
    ratios = spread_in_model(WeightedDesign(matrix, np.ones(2000)), y, np.arange(3), np.array([1, 2]))
    assert ratios == pytest.approx([(fit.HC1_se[1] / fit.bse[1]) ** 2, 1])


@pytest.mark.parametrize(("name", "stable"), [("curved covariate", False), ("U-shaped link", True)])
def test_subsamples_use_the_whole_studys_forms(name, stable):
    data, roles = sample(name)
    linear, adaptive = (
        mg.assess_stability(data, **roles, form=form, fractions=0.5, replicates=40, n_jobs=1).frequency("mediator", "m")
        or 0
        for form in ("linear", "adaptive")
    )
    assert adaptive == pytest.approx(float(stable), abs=0.15) and abs(adaptive - linear) > 0.4


def test_the_summary_and_the_json_name_the_adjustment():
    data, roles = sample("curved covariate")
    found = mg.discover(data, **roles)
    assert "a curve in z" in found.summary()
    assert "spline(z)" in json.loads(json.dumps(found.to_dict()))["adjusted_terms"]["y"]
    linear = mg.discover(data, **roles, form="linear")
    assert "curve" not in linear.summary() and linear.to_dict()["adjusted_terms"] == {}


@pytest.mark.parametrize(
    ("name", "form", "term"),
    [("U-shaped link", "curve", "spline(m)"), ("opposite slopes in the arms", "line by arm", "a:m")],
)
def test_a_links_form_is_reported(name, form, term):
    data, roles = sample(name)
    found = mg.discover(data, **roles)
    assert found.tidy().set_index("candidate")["form"].to_dict() == {"m": form, "noise": "line"}
    assert found.to_dict()["link_terms"] == [{"predictor": "m", "response": "y", "terms": [term]}]
    assert "The link from m to y holds" in found.summary()


def test_the_undirected_method_reports_a_curved_link():
    data, roles = sample("U-shaped link, undirected")
    assert "The link from m to y holds a curve in m." in mg.discover(data, **roles).summary()


def test_imputation_gets_each_curve_whole():
    data, roles = sample("skewed covariate, log effect")
    found = mg.discover(data, **roles).computed
    (curve,) = (term for term in found.finder.regressions.forms.by_response()["y"] if term.name == "spline(z)")
    np.testing.assert_allclose(*(study_design([term], found.study) for term in (curve, Spline.of(found.study, "z"))))


@pytest.mark.parametrize("method", ["ordered", "undirected"])
@pytest.mark.parametrize("arms", [3, None])
@pytest.mark.parametrize("n", [30, 600])
def test_gaps_visits_and_other_treatments_together(method, arms, n):
    rng = np.random.default_rng(0)
    a = np.repeat(np.arange(n // 2) % arms if arms else 2 * rng.random(n // 2), 2)
    z, m = rng.standard_normal(n), 0.8 * (a - 1) + rng.standard_normal(n)
    columns = {"z": z, "site": rng.choice(list("pqr"), n), "m": m, "grade": rng.integers(0, 4, n)}
    data = pd.DataFrame(columns | {"y": 0.5 * m**2 + 0.4 * z**2 + rng.standard_normal(n)})
    data = data.mask(rng.random(data.shape) < 0.1).assign(a=a, who=np.arange(n) // 2)
    roles = ROLES | {"baseline": ["z", "site"], "id": "who", "method": method}
    found = mg.assess_stability(data, **roles, fractions=[0.2, 0.7], replicates=3, n_jobs=1).discovery
    assert n < 100 or found.graph.has_edge("m", "y")
