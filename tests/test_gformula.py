import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import HIV_ROLES, ROLES, SHARED, expanded, linear_trial, needs_shared, row, rows, width
from scipy import stats
from scipy.special import expit
from trials import family_trial, family_truth

import medgraph as mg
from medgraph.gformula.intervals import interval
from medgraph.posterior import sampling
from medgraph.posterior.laplace import pareto_smooth

REFERENCES = json.loads((SHARED / "reference" / "effects.json").read_text()) if SHARED.exists() else []
BASIC = ["continuous", "binary", "ordinal"]
PAIRS = [(mediator, outcome) for mediator in BASIC for outcome in BASIC]
PAIRS += [("nominal", "count"), ("count", "nominal"), ("count", "count"), ("ordinal", "survival")]


@needs_shared
@pytest.mark.parametrize(
    "case", REFERENCES, ids=lambda case: f"{case['mediator']}-{case['outcome']}-{case['interaction']}"
)
def test_the_references_from_r(case):
    data = mg.read_data(SHARED / "data" / case["data"])
    arguments = {key: case.get(key) for key in ("treatment", "mediator", "outcome", "baseline", "interaction", "event")}
    effects = mg.mediate(data, **arguments, form="linear", count="count" if "count" in data else None)
    for effect, value in case["plug_in"].items():
        found = rows(effects, effect)
        assert np.all(np.abs(found["estimate"] - np.array(value)) < 0.2 * found["sd"])
        if case["mediator_family"] == "continuous":
            assert width(row(effects, effect)) == pytest.approx(np.ptp(case["mediation_interval"][effect]), rel=0.15)


@pytest.mark.parametrize(("mediator", "outcome"), PAIRS)
def test_every_kind_of_pair_finds_the_simulated_truth(mediator, outcome):
    data, roles = family_trial(mediator, outcome, 3000, np.random.default_rng(PAIRS.index((mediator, outcome))))
    effects = mg.mediate(data, **roles, draws=1000)
    for (effect, level), truth in family_truth(mediator, outcome, 200_000).items():
        found = row(effects, effect, **({} if level is None else {"level": level}))
        assert abs(found.estimate - truth) < 4 * found.sd  # there are 90 such comparisons
    assert effects.predictive_check()["p_value"].median() > 0.2
    for plain in effects.unadjusted().itertuples():
        total = row(effects, "total", **({} if plain.level is None else {"level": plain.level}))
        assert abs(plain.estimate - total.estimate) < width(plain) / 1.5


def test_the_papers_five_steps_give_our_posterior_means():
    """Equations 2, 3, 7 and 8 of Yimer et al., with every potential value simulated as its section 3.3 says."""
    rng = np.random.default_rng(0)
    data = linear_trial(300, through=1.0)
    data["y"] = (data["y"] > 0.5).astype(int)
    effects = mg.mediate(data, **ROLES, form="linear")
    posterior = effects.to_arviz()["posterior"]
    b0, bz, ba, sigma = posterior["model of m"].values.reshape(-1, 4).T[:, :, None]  # step 1
    a0, az, aa, am = posterior["model of y"].values.reshape(-1, 4).T[:, :, None]
    z = rng.choice(data["z"], (4000, 300))  # step 2
    m = [rng.normal(b0 + bz * z + ba * arm, sigma) for arm in (0, 1)]  # step 3
    y = [[rng.binomial(1, expit(a0 + az * z + aa * arm + am * m[other])) for other in (0, 1)] for arm in (0, 1)]
    simulated = {  # step 4
        "nde_control": y[1][0] - y[0][0],
        "nde_treated": y[1][1] - y[0][1],
        "nie_control": y[0][1] - y[0][0],
        "nie_treated": y[1][1] - y[1][0],
    }
    for effect, differences in simulated.items():  # step 5
        assert row(effects, effect).estimate == pytest.approx(differences.mean(), abs=0.002)
    risks = [np.mean(y[arm][arm], axis=1) for arm in (0, 1)]
    assert row(effects, "total", "risk_ratio").estimate == pytest.approx(np.median(risks[1] / risks[0]), rel=0.015)
    assert row(effects, "total", "odds_ratio").estimate == pytest.approx(
        np.median(risks[1] / risks[0] * (1 - risks[0]) / (1 - risks[1])), rel=0.025
    )


def test_the_four_way_decomposition_has_vanderweeles_closed_form():
    data = linear_trial(800).eval("y = y + 0.5 * a * m")
    effects = mg.mediate(data, **ROLES, interaction=True, mediator_value=-1)
    first, second = smf.ols("m ~ a + z", data).fit(), smf.ols("y ~ a * m + z", data).fit()
    b, t = first.params, second.params
    expected = {
        "cde": t["a"] - t["a:m"],
        "interaction_reference": t["a:m"] * (b["Intercept"] + b["z"] * data["z"].mean() + 1),
        "interaction_mediated": t["a:m"] * b["a"],
        "nie_control": t["m"] * b["a"],
    }
    parts = effects.four_way().set_index("effect")["estimate"]
    assert parts.drop("total").to_dict() == pytest.approx(expected, abs=0.006)
    assert parts.drop("total").sum() == pytest.approx(parts["total"])
    found = (
        effects.coefficients().query("model == 'y'").set_index("term").loc[["Intercept", "a[1]", "m", "a[1]:m", "z"]]
    )
    np.testing.assert_allclose(found["estimate"], t, atol=0.006)
    np.testing.assert_allclose(found["sd"], second.bse, rtol=0.06)


def test_cut_points_and_probit_slopes_are_on_the_datas_scale():
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    data = linear_trial(1500).eval("m = 50 + 10 * m").assign(y=lambda frame: np.digitize(frame["y"], [-0.5, 0.5, 1.5]))
    found = mg.mediate(data, **ROLES, link="probit", form="linear").coefficients().query("model == 'y'")
    fit = OrderedModel(data["y"], data[["z", "a", "m"]], distr="probit").fit(method="newton", disp=0)
    expected = np.append(fit.params[:3], fit.model.transform_threshold_params(fit.params)[1:-1])
    assert np.all(np.abs(found["estimate"] - expected) < 0.15 * found["sd"])


def test_units_change_no_conclusion():
    data = linear_trial()
    plain, scaled = (
        mg.mediate(frame, **ROLES, interaction=True)
        for frame in (data, data.eval("m = 1e6 * m + 3e7\nz = z / 1e4\ny = 273 + y / 1000"))
    )
    for effect in ("nie", "nde", "total", "cde"):
        np.testing.assert_allclose(
            rows(scaled, effect)[["estimate", "lower", "upper"]] * 1000,
            rows(plain, effect)[["estimate", "lower", "upper"]],
            atol=0.01,
        )


def test_counts_rows_order_and_cores_change_no_digit(hiv):
    roles = HIV_ROLES | {"mediator": "SSC-W", "outcome": "SSC-F", "draws": 1000}
    from_rows = mg.mediate(expanded(hiv).sample(frac=1, random_state=0), **roles | {"count": None}, n_jobs=1)
    pd.testing.assert_frame_equal(from_rows.tidy(), mg.mediate(hiv, **roles).tidy(), check_exact=True)
    assert not from_rows.tidy().equals(mg.mediate(hiv, **roles, seed=2).tidy())


def test_a_continuous_exposure_is_compared_at_two_values():
    data = linear_trial(2000).assign(a=lambda frame: frame["z"] + np.random.default_rng(1).standard_normal(2000))
    data = data.eval("m = m + 0.3 * a\ny = y + 0.15 * a")
    slope = smf.ols("m ~ a + z", data).fit().params["a"] * smf.ols("y ~ a + m + z", data).fit().params["m"]
    found = row(mg.mediate(data, **ROLES, control=-1, treated=2, draws=1000), "nie")
    assert (found.contrast, found.estimate) == ("2 vs -1", pytest.approx(3 * slope, abs=0.006))


def test_laplace_draws_agree_with_nuts():
    data, roles = family_trial("ordinal", "binary", 500, np.random.default_rng(0))
    quick, exact = (mg.mediate(data, **roles, laplace=laplace) for laplace in (True, False))
    assert set(quick.diagnostics["method"]) == {"Laplace with PSIS"} and set(exact.diagnostics["method"]) == {"NUTS"}
    one, other = quick.coefficients(), exact.coefficients()
    assert np.all(np.abs(one["estimate"] - other["estimate"]) < 0.08 * other["sd"])
    np.testing.assert_allclose(width(one), width(other), rtol=0.1)


def test_a_users_prior_gives_the_conjugate_posterior():
    data = linear_trial(2000).eval("m = 20 + 5 * m")
    terms, location = ["Intercept", "a"], np.array([19.0, 4.0])
    covariance = np.array([[0.04, 0.01], [0.01, 0.02]])
    prior = {"location": dict(zip(terms, location, strict=True)), "covariance": pd.DataFrame(covariance, terms, terms)}
    found = mg.mediate(data, **ROLES, priors={"mediator": prior}).coefficients().query("model == 'm'").set_index("term")
    matrix, precision = (
        np.column_stack([np.ones(2000), data["a"], data["z"]]),
        np.pad(np.linalg.inv(covariance), (0, 1)),
    )
    variance = found.loc["residual SD", "estimate"] ** 2
    spread = np.linalg.inv(matrix.T @ matrix / variance + precision)
    found = found.loc[["Intercept", "a[1]", "z"]]
    np.testing.assert_allclose(
        found["estimate"], spread @ (matrix.T @ data["m"] / variance + precision @ np.append(location, 0)), atol=0.01
    )
    np.testing.assert_allclose(found["sd"], np.sqrt(np.diag(spread)), rtol=0.05)


def test_a_residual_scale_is_on_the_users_scale():
    data = linear_trial(40).eval("y = 100 * y")
    found = mg.mediate(data, **ROLES, priors={"y": {"residual_scale": 10}}).coefficients().iloc[-1]
    grid = np.linspace(20, 200, 2000)
    density = (
        stats.norm.logpdf(grid, 0, 10) - 36 * np.log(grid) - smf.ols("y ~ a + m + z", data).fit().ssr / 2 / grid**2
    )
    assert found["estimate"] == pytest.approx(np.average(grid, weights=np.exp(density - density.max())), rel=0.01)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"priors": {"outcome": {"scale": {"mm": 1}}}}, "Did you mean 'm'"),
        ({"priors": {"outcome": {"location": 1}}}, "give it a scale"),
        ({"priors": {"z": {"scale": 1}}}, "has no model"),
        ({"priors": {"y": {"covariance": {"m": {"m": 1, "z": 2}, "z": {"z": 1}}}}}, "not positive definite"),
        ({"horizon": 2}, "survival"),
        ({"sampler": "pymc"}, "sampler cannot be"),
        ({"baseline": ["z", "twin"]}, "exact function"),
        ({"baseline": ["z", "arm"]}, "separates the arms of 'a' .* through 'arm'"),
        ({"baseline": ["z", "arm"], "form": "linear"}, "cannot be told apart"),
        ({"basline": ["z"]}, "Did you mean 'baseline'"),
    ],
)
def test_bad_arguments_are_named(options, words):
    with pytest.raises(mg.MedgraphError, match=words):
        mg.mediate(linear_trial(60).eval("twin = 2 * m\narm = 1 - a"), **ROLES | options, draws=1000)


def test_a_failed_fit_is_rerun_and_then_refused(monkeypatch):
    data = linear_trial(100)
    monkeypatch.setattr(sampling, "USUAL", sampling.Tuning(warmup=100, acceptance=0.02, thin=1))
    diagnostics = mg.mediate(data, **ROLES, draws=1000).diagnostics
    assert set(diagnostics["method"]) == {"NUTS, rerun with safer settings"}
    assert diagnostics["r_hat"].max() <= 1.01 and diagnostics["divergences"].sum() == 0
    monkeypatch.setattr(sampling, "SAFER", sampling.USUAL)
    with pytest.raises(mg.MedgraphError, match="failed its diagnostics, even with safer settings"):
        mg.mediate(data, **ROLES, draws=1000)


def test_chains_that_mix_but_diverge_get_shorter_steps_before_they_are_refused(monkeypatch):
    tried, real = [], sampling.run_nuts

    def diverging(*given):
        tried.append(given[5].acceptance)
        return real(*given)._replace(divergences=int(tried[-1] < enough))

    monkeypatch.setattr(sampling, "run_nuts", diverging)
    data, enough = linear_trial(60), 0.99
    effects = mg.mediate(data, **ROLES, form="linear", draws=1000, n_jobs=1)
    assert tried == [0.85, 0.98, 0.998] * 2 and not effects.diagnostics["divergences"].any()
    enough = 1
    with pytest.raises(mg.MedgraphError, match="1 divergences"):
        mg.mediate(data, **ROLES, form="linear", draws=1000, n_jobs=1)


def test_an_arm_with_no_events_gives_finite_effects():
    data = linear_trial(120).assign(y=lambda frame: ((frame["y"] > 1.2) & (frame["a"] == 1)).astype(int))
    effects = mg.mediate(data, **ROLES)
    assert np.isfinite(effects.tidy()[["estimate", "lower", "upper"]]).all(axis=None)
    assert row(effects, "total").lower > 0 and row(effects, "total", "risk_ratio").lower > 1


def test_the_predictive_check_sees_skew():
    effects = mg.mediate(linear_trial().eval("y = exp(y)"), **ROLES, form="linear", draws=1000)
    assert "The model of y does not reproduce its" in effects.summary()
    assert "The model of m does not" not in effects.summary()


@pytest.mark.filterwarnings("ignore")
def test_arviz_reads_the_export():
    import arviz

    effects = mg.mediate(linear_trial(100), **ROLES, draws=1000)
    summary = arviz.summary(effects.to_arviz(), var_names=["effects"], round_to=6)
    assert summary["mean"].iloc[2] == pytest.approx(row(effects, "nie").estimate, abs=1e-3)


@pytest.mark.parametrize("shape", [0.1, 0.4, 0.9])
def test_pareto_k_is_the_tails_shape(shape):
    ratios = stats.genpareto(shape).rvs(200_000, random_state=0)
    assert pareto_smooth(np.log(ratios))[1] == pytest.approx(shape, abs=0.08)


@pytest.mark.parametrize("means", [(3, 3), (5, 0.5), (30, 30)])
def test_fitted_tails_reach_a_products_far_quantiles(means):
    rng = np.random.default_rng(0)
    products = rng.normal(means, 1, (4_000_000, 2)).prod(axis=1)
    bounds = np.mean([interval(part, 0.9999) for part in products[:160_000].reshape(40, 4000)], axis=0)
    np.testing.assert_allclose(bounds, np.quantile(products, [0.00005, 0.99995]), atol=0.06 * np.ptp(bounds))


@pytest.mark.parametrize("level", [0.8, 0.99])
def test_the_plain_difference_has_the_level_asked_for(level):
    data = linear_trial(600)
    (plain,) = mg.mediate(data, **ROLES, interval=level, draws=1000).unadjusted().itertuples()
    welch = stats.ttest_ind(data["y"][data["a"] == 1], data["y"][data["a"] == 0], equal_var=False)
    assert (plain.lower, plain.upper) == pytest.approx(welch.confidence_interval(level), abs=1e-3)
