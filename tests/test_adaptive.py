"""The adaptive form: its terms, its families, and studies that the linear form gets wrong."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import ROLES, linear_trial, row, rows, width
from hypothesis import given
from hypothesis import strategies as st
from rough_studies import STUDIES, observe, register, truth
from scipy import optimize, stats
from scipy.interpolate import CubicSpline

import medgraph as mg
from medgraph.core.options import EffectOptions
from medgraph.families.family import Response, Settings
from medgraph.families.transformation import Transformation
from medgraph.gformula.estimate import run_gformula
from medgraph.gformula.evaluation import Rows
from medgraph.gformula.plain import plain_means
from medgraph.missing.imputation import impute
from medgraph.posterior.stan_program import Problem
from medgraph.posterior.stan_runners import Density
from medgraph.regression.derivatives import model_rows
from medgraph.regression.terms.spline import Spline
from medgraph.study.building import build_study
from medgraph.study.variables import Variable


def rough(name, n, seed=0, **options):
    data, roles = observe(STUDIES[name], n, np.random.default_rng(seed))
    return mg.mediate(data, **roles, draws=1000, **options)


def models(effects):
    return {model.name: model for model in effects.computed.parts[0].models}


def chosen(effects, name):
    return {term.name for term in models(effects)[name].selected}


@pytest.mark.parametrize("name", STUDIES)
def test_each_rough_study_finds_its_truth(name):
    effects = rough(name, 5000)
    for (effect, level), true in truth(STUDIES[name], 400_000).items():
        found = row(effects, effect, **({} if level is None else {"level": level}))
        assert abs(found.estimate - true) < 3.5 * found.sd  # there are 60 such comparisons


def test_the_linear_form_is_wrong_where_a_covariate_is_curved():
    assert row(rough("curved covariate, no mediation", 5000, form="linear"), "nie").lower > 0.05


@given(st.integers(0, 100), st.sampled_from([1, 3, 5]))
def test_a_spline_spans_scipys_natural_splines(seed, n_columns):
    study = build_study(linear_trial(150, seed).eval("z = exp(z)"), {"treatment": "a", "baseline": "z"})
    curve, z = Spline.of(study, "z", n_columns), study.values("z")
    line, columns = curve.line.columns({"z": z})[0], curve.columns({"z": z})
    knots = np.sort(curve.knots)
    natural = CubicSpline(knots, np.random.default_rng(seed).standard_normal(len(knots)), bc_type="natural")
    inside = line.clip(knots[0], knots[-1])
    target = natural(inside) + natural(inside, 1) * (line - inside)
    basis = np.vstack([np.ones(150), line, columns])
    np.testing.assert_allclose(basis @ basis.T / 150, np.eye(n_columns + 2), atol=1e-6)
    np.testing.assert_allclose(target @ basis.T @ basis / 150, target, atol=1e-5)
    np.testing.assert_allclose(curve.part(0, 1).columns({"z": z}), columns[:1], atol=1e-9)


def test_the_terms_behind_the_data_are_chosen():
    assert {"a:w"} <= chosen(effects := rough("mediation in one sex", 2000), "m") and "m:w" in chosen(effects, "y")
    assert "a:m" in chosen(rough("interaction", 1000), "y")
    assert "a:m" not in chosen(rough("interaction", 1000, interaction=False), "y")


def test_a_small_study_stays_near_linear():
    sizes = [len(chosen(rough("linear", 40, seed), "y")) for seed in range(12)]
    assert np.mean(sizes) < 0.6


def test_a_main_coefficient_stays_the_average_slope_and_takes_its_prior():
    data, roles = observe(STUDIES["mediation in one sex"], 4000, np.random.default_rng(0))
    data["w"] += 10

    def slope(**options):
        effects = mg.mediate(data, **roles, types={"w": "continuous"}, draws=1000, **options)
        assert "m:w" in chosen(effects, "y")
        return effects.coefficients().set_index(["model", "term"]).loc[("y", "m"), "estimate"]

    assert slope() == pytest.approx(0.1 + 0.6 / 2, abs=0.04)
    assert slope(priors={"y": {"location": {"m": 0.3}, "scale": {"m": 0.001}}}) == pytest.approx(0.3, abs=0.002)


def test_a_prior_on_a_skewed_mediators_model_is_in_its_units_and_keeps_its_shape():
    name = "skewed mediator, log effect"
    vague = rough(name, 5000, priors={"mediator": {"scale": 10}})
    assert abs(row(vague, "nie").estimate - 0.25) < 3 * row(vague, "nie").sd
    data = observe(STUDIES[name], 5000, np.random.default_rng(0))[0]
    expected = sm.OLS.from_formula("m ~ a + z + w", data).fit().params
    table = vague.coefficients().set_index(["model", "term"])["estimate"]
    assert (table["m", "a[1]"], table["m", "z"]) == pytest.approx((expected["a"], expected["z"]), rel=0.15)
    firm = rough(name, 500, priors={"mediator": {"location": {"a": -1}, "scale": {"a": 0.001}}})
    assert firm.coefficients().set_index(["model", "term"]).loc[("m", "a[1]"), "estimate"] == pytest.approx(
        -1, abs=0.01
    )


def waning(p):
    def time(a, m):
        due, early = -np.log(p.uy), 0.25 * np.exp(m)
        return np.where(due < early, due / early, 1 + (due - early) / 0.25)

    return lambda a: 0.8 * a + p.em, time


AWKWARD = {
    "opposite curves by sex": lambda p: (
        lambda a: 0.5 * a + (p.w - 0.5) * p.z**2 + p.em,
        lambda a, m: 0.3 * a + (p.w - 0.5) * p.z**2 + p.ey,
    ),
    "responders": lambda p: (
        lambda a: 3 * a * (p.um < 0.35) + 0.6 * p.em,
        lambda a, m: 0.3 * a + 1.5 * np.maximum(m - 2, 0) + 0.4 * p.z + p.ey,
    ),
    "interaction in one sex": lambda p: (
        lambda a: a * (0.2 + p.w) + p.em,
        lambda a, m: 0.3 * a + m * (0.2 + a * p.w) + p.ey,
    ),
    "waning": waning,
    "waning, at visits": waning,
}


@pytest.mark.parametrize("name", AWKWARD)
def test_finer_forms_find_their_truth(name):
    listing = {}
    register(name, listing, recorded={"waning": np.positive, "waning, at visits": np.ceil}.get(name))(AWKWARD[name])
    data, roles = observe(listing[name], 6000, np.random.default_rng(0))
    effects = mg.mediate(data, **roles, draws=1000, randomized=True)
    for (effect, level), true in truth(listing[name], 400_000).items():
        found = row(effects, effect, **({} if level is None else {"level": level}))
        assert abs(found.estimate - true) < 3 * found.sd
    assert (models(effects)["y"].family.name == "early_and_late") == name.startswith("waning")
    assert "far from the plain" not in effects.summary() and effects.plot_fits().axes
    estimate = effects.computed.parts[0]
    assert_one_score(estimate, estimate.models[-1], estimate.priors[-1])


def assert_one_score(estimate, model, prior):
    """In Stan and in Python. Doubling the weights adds the likelihood once more, and leaves the prior."""
    data = Problem([model], [prior], estimate.study).data()
    point = model.start(estimate.study) + np.random.default_rng(0).normal(0, 0.1, model.n_parameters)
    gradient = Density(data | {"weight": 2 * data["weight"]})(point)[1] - Density(data)(point)[1]
    scores = model_rows(model, point, estimate.study).scores
    np.testing.assert_allclose(scores @ estimate.study.weights, gradient, rtol=1e-5, atol=1e-3)


def test_a_randomised_total_far_from_the_plain_difference_gets_a_caution():
    terms = {"outcome": ["m", "z"]}
    effects = mg.mediate(linear_trial(2000, through=0, direct=1), **ROLES, terms=terms, randomized=True, draws=1000)
    assert "far from the plain difference" in effects.summary()


def test_an_empty_cell_keeps_its_interaction_out_unless_asked_for():
    data = linear_trial(300).assign(m=lambda frame: np.array(["lo", "mid", "hi"])[np.digitize(frame["m"], [0, 1])])
    data = data[(data["a"] == 1) | (data["m"] != "hi")]
    assert "a:m" not in chosen(mg.mediate(data, **ROLES, draws=1000), "y")
    with pytest.raises(mg.MedgraphError, match=r"No row has (a = 0 and m = hi|m = hi and a = 0)"):
        mg.mediate(data, **ROLES, interaction=True)


@pytest.mark.parametrize("name", ["mostly zeros", "ceiling", "yearly visits", "crossing hazards"])
def test_stan_and_python_have_one_score_with_a_shape_for_each_arm(name):
    estimate = rough(name, 1500).computed.parts[0]
    assert any(model.n_strata == 2 and model.family.name != "normal" for model in estimate.models)
    for pair in zip(estimate.models, estimate.priors, strict=True):
        assert_one_score(estimate, *pair)


@given(st.integers(0, 100))
def test_an_idle_transformation_gives_back_the_observed_distribution(seed):
    rng = np.random.default_rng(seed)
    values = np.minimum(rng.lognormal(size=500) * (rng.random(500) < rng.uniform(0.3, 1)), rng.uniform(2, 9))
    family = Transformation(Variable("m", "continuous"), Response(values, np.ones(500)), np.ones(500), Settings())
    middle = stats.norm.ppf((np.mean(values == 0) + np.mean(values < values.max())) / 2)
    eta, aux = np.full((1, 20_000), -middle), np.zeros((len(family.aux_names), 1))
    drawn = family.simulate(eta, aux, Response(values, np.ones(500)), rng).values
    assert set(drawn) <= set(values) and stats.ks_2samp(drawn, values).statistic < 0.025
    assert family.expected(eta[:, :1], aux).item() == pytest.approx(values.mean(), rel=0.04)


def test_a_censored_normal_mediator_gets_tobits_slope():
    data = linear_trial(4000).eval("y = y + m * m").assign(m=lambda frame: frame["m"].clip(lower=0))
    matrix = sm.add_constant(data[["a", "z"]]).to_numpy()

    def loss(point):
        law = stats.norm(matrix @ point[:3], np.exp(point[3]))
        return -np.where(data["m"] > 0, law.logpdf(data["m"]), law.logcdf(0)).sum()

    tobit = optimize.minimize(loss, np.zeros(4)).x
    found = mg.mediate(data, **ROLES, draws=1000).coefficients().set_index(["model", "term"]).loc[("m", "z")]
    assert found["estimate"] == pytest.approx(tobit[2] / np.exp(tobit[3]), abs=0.5 * found["sd"])


def test_times_at_visits_give_the_complementary_log_log_slope():
    data, roles = observe(STUDIES["yearly visits"], 3000, np.random.default_rng(0))
    effects = mg.mediate(data, **roles, draws=1000)
    years = data.loc[data.index.repeat(data["time"])]
    years = years.assign(year=years.groupby(level=0).cumcount() + 1).eval("event = 1 * (y == 1) * (year == time)")
    link = sm.families.Binomial(sm.families.links.CLogLog())
    expected = sm.GLM.from_formula("event ~ C(year) * a + m + z + w", years, family=link).fit()
    found = effects.coefficients().set_index(["model", "term"]).loc[("y", "m")]
    assert models(effects)["y"].family.name == "interval_censored"
    assert (found["estimate"], found["sd"]) == pytest.approx((expected.params["m"], expected.bse["m"]), rel=0.06)


def test_curves_and_products_change_no_digit_of_the_plain_evaluator():
    rng = np.random.default_rng(1)
    data = linear_trial(1500).eval("m = exp(m)").assign(g=rng.integers(0, 3, 1500), noise=rng.standard_normal(1500))
    data = data.eval("m2 = m * g / 4 + noise\ny = y + log(m) * a + m2 * m / 5 + g * z + m2 * z + g * a")
    study = build_study(data, {"treatment": "a", "outcome": "y", "baseline": "z"} | {"mediator": ["g", "m", "m2"]})
    estimate = run_gformula(study, EffectOptions(draws=1000))
    assert {"m:m2", "m2:z", "g:z", "a:g"} <= {term.name for term in estimate.models[-1].selected}
    draws, evaluator = estimate.unpack([each.free[::250] for each in estimate.posteriors]), estimate.evaluator
    uniforms = rng.random((len(evaluator.noises), 1500))
    by_noise = dict(zip(evaluator.noises, uniforms[:, None, None], strict=True))
    quick = evaluator.means(draws, Rows({"z": study.values("z")}, np.zeros(1500)), 1, uniforms)
    plain = plain_means(estimate.models, draws.parameters, estimate.plan.worlds, study, by_noise)
    np.testing.assert_allclose(quick, plain, atol=1e-8)


@pytest.mark.parametrize("form", ["adaptive", "linear"])
@pytest.mark.parametrize("seed", range(5))
def test_an_estimate_lies_inside_its_interval(seed, form):
    rng = np.random.default_rng(seed)
    data = linear_trial(60, seed).eval("m = exp(1.5 * m)")
    data["y"] = rng.poisson(np.exp(0.4 * np.log(data["m"]) * data["a"]))
    effects = mg.mediate(data, **ROLES, types={"y": "count"}, interaction=True, form=form, interval=0.5, draws=1000)
    for table in (effects.tidy(), effects.four_way()):
        assert table["estimate"].between(table["lower"], table["upper"]).all()
    assert abs(row(effects, "total").estimate) < 3 * data["y"].max()


def test_imputation_does_not_flatten_a_curve():
    rng = np.random.default_rng(0)
    data = linear_trial(3000, through=0).eval("y = y + 0.5 * m * m")
    gappy = data.assign(m=data["m"].mask(rng.random(3000) < 0.4))
    study = build_study(gappy, {"treatment": "a", "outcome": "y", "baseline": "z"} | {"mediator": "m"})

    def bend(forms):
        filled = pd.concat(pd.DataFrame(dict(each.study.columns)) for each in impute(study, 5, 1, forms=forms))
        return sm.OLS.from_formula("y ~ a + z + m + I(m * m)", filled).fit().params["I(m * m)"]

    assert bend(None) < 0.42
    assert bend({"y": [Spline.of(study, "m")]}) == pytest.approx(0.5, abs=0.025)
    found = row(mg.mediate(gappy, **ROLES, draws=1000), "nie")
    assert abs(found.estimate - 0.5 * 0.6**2) < 3 * found.sd


def test_a_heap_at_zero_is_imputed_as_one():
    data, roles = observe(STUDIES["mostly zeros"], 2000, np.random.default_rng(0))
    study = build_study(data.assign(m=data["m"].mask(data.index % 3 == 0)), roles | {"mediator": "m"})
    filled = impute(study, 1, 1, forms={})[0].study.values("m")[np.isnan(study.values("m"))]
    assert filled.min() == 0 and np.mean(filled == 0) == pytest.approx(np.mean(data["m"] == 0), abs=0.05)


@pytest.mark.parametrize("name", ["mostly zeros", "curved covariate, no mediation", "yearly visits"])
def test_sensitivity_starts_from_the_adaptive_models(name, monkeypatch):
    monkeypatch.setattr("medgraph.sensitivity.hidden_confounder.REFITS", 128)
    effects = rough(name, 600)
    sweep = mg.assess_sensitivity(effects, delta=[1e-10, 1])
    plain, tiny, wide = rows(effects, "nie"), rows(sweep, "nie", delta=1e-10), rows(sweep, "nie", delta=1)
    # Simulating a mediator moves a mean by about 0.03 SD: 3% of the variance, over 32 samples of points.
    assert np.all(np.abs(tiny["estimate"].to_numpy() - plain["estimate"]) < 0.1 * plain["sd"])
    assert width(wide).sum() > 1.1 * width(plain).sum()


@pytest.mark.parametrize("seed", range(4))
def test_a_skewed_outcome_has_a_slope_in_each_arm_unless_that_is_ruled_out(seed):
    assert "a:m" in chosen(rough("skewed costs", 500, seed), "y")
    assert "a:m" not in chosen(rough("skewed costs", 500, seed, interaction=False), "y")


def test_an_ordinal_outcome_gives_each_level_the_plain_difference_between_large_arms():
    data = linear_trial(4000).assign(y=lambda data: np.digitize(data["y"], [-0.5, 0.3, 1.2]))
    effects = mg.mediate(data, treatment="a", mediator="m", outcome="y", draws=1000)
    shares = pd.crosstab(data["a"], data["y"], normalize="index")
    assert models(effects)["y"].arm_labels
    np.testing.assert_allclose(rows(effects, "total")["estimate"], shares.loc[1] - shares.loc[0], atol=0.01)
