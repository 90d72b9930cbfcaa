import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import ROLES, SHARED, linear_trial, needs_shared, row, rows, width
from scipy.special import expit
from trials import family_trial, mixed_trial

import medgraph as mg
from medgraph.posterior.laplace import find_mode
from medgraph.sensitivity import hidden_confounder, strengths


@pytest.fixture(scope="module")
def effects():
    return mg.mediate(linear_trial(350, through=0.2), **ROLES, draws=2000)


def test_delta_zero_is_the_plain_fit_and_a_tiny_delta_nearly_so(effects):
    table = mg.assess_sensitivity(effects, delta=[0, 1e-10]).tidy()
    plain, tiny = (part.drop(columns="delta").reset_index(drop=True) for _, part in table.groupby("delta"))
    pd.testing.assert_frame_equal(plain, effects.tidy(), check_exact=True)
    pd.testing.assert_frame_equal(tiny, plain, atol=1e-3, rtol=1e-2)


@needs_shared
def test_jobs_interval_widens_steadily():
    roles = {
        "treatment": "treat",
        "mediator": "job_seek",
        "outcome": "depress2",
        "baseline": ["econ_hard", "depress1", "sex", "age"],
    }
    sensitivity = mg.assess_sensitivity(
        mg.mediate(mg.read_data(SHARED / "data" / "jobs.csv"), **roles), delta=[0, 0.25, 0.5, 1]
    )
    assert np.all(np.diff(width(rows(sensitivity, "nie"))) > 0.005)


def test_a_randomized_trials_total_effect_stays_put(effects):
    free, fixed = (mg.assess_sensitivity(effects, delta=1, randomized=randomized) for randomized in (False, True))
    plain = row(effects, "total")
    assert width(row(free, "total")) > 1.3 * width(plain)
    assert (row(fixed, "total").lower, row(fixed, "total").upper) == pytest.approx(
        (plain.lower, plain.upper), abs=0.05 * width(plain)
    )
    assert row(fixed, "total").estimate == pytest.approx(plain.estimate, abs=0.05 * plain.sd)
    assert width(row(fixed, "nie")) > 1.2 * width(row(effects, "nie"))


@pytest.mark.parametrize("is_binary", [False, True])
def test_priors_centred_on_the_truth_recover_what_the_plain_fit_misses(is_binary, monkeypatch):
    monkeypatch.setattr(hidden_confounder, "REFITS", 256)
    rng, n = np.random.default_rng(2), 4000
    a, noise = rng.integers(0, 2, n), rng.standard_normal(n)
    u = rng.random(n) < expit(-0.5 + a)

    def mean(arm, m):
        eta = 0.3 * arm + 0.2 * m + 1.5 * u - 1.5
        return expit(eta) if is_binary else eta

    m = [0.8 * arm + 1.4 * u + noise for arm in (0, 1)]
    observed = mean(a, np.where(a, m[1], m[0]))
    y = (rng.random(n) < observed) * 1 if is_binary else observed + rng.standard_normal(n)
    data = pd.DataFrame({"a": a, "m": np.where(a, m[1], m[0]), "y": y})
    truth = {"nie_treated": np.mean(mean(1, m[1]) - mean(1, m[0])), "total": np.mean(mean(1, m[1]) - mean(0, m[0]))}
    plain = mg.mediate(data, treatment="a", mediator="m", outcome="y", draws=1000)
    center = {
        "intercept": -0.5,
        "treatment": 1,
        "mediator": 1.4 / data["m"].std(),
        "outcome": 1.5 / (1 if is_binary else data["y"].std()),
    }
    corrected = mg.assess_sensitivity(plain, delta=[0, 0.001], center=center)
    for effect, value in truth.items():
        assert row(plain, effect).estimate - value > 4 * row(plain, effect).sd
        assert np.all(np.abs(rows(corrected, effect)["estimate"] - value) < 3 * rows(corrected, effect)["sd"])


def test_the_tipping_point_has_the_omitted_variable_formula(effects):
    """U, with variance 1/4, accounts for all of the residual covariance when the product of its links is four
    times that.
    """
    data = linear_trial(350, through=0.2)
    data[["z", "m", "y"]] /= data[["z", "m", "y"]].std()
    first, second = smf.ols("m ~ a + z", data).fit(), smf.ols("y ~ a + m + z", data).fit()
    (point,) = mg.assess_sensitivity(effects, delta=0).tipping_points.itertuples()
    assert point.strength == pytest.approx(2 * np.sqrt(second.params["m"] * first.scale), rel=0.03)
    assert (point.covariate, point.covariate_strength) == (
        "z",
        pytest.approx(2 * np.sqrt(first.params["z"] * second.params["z"]), rel=0.02),
    )
    tipped = mg.assess_sensitivity(effects, delta=0, center={"mediator": point.strength, "outcome": point.strength})
    assert row(tipped, "nie").estimate == pytest.approx(0, abs=0.005)


@pytest.mark.parametrize(
    ("mediator", "outcome"),
    [("binary", "ordinal"), ("ordinal", "count"), ("nominal", "survival"), ("count", "nominal")],
)
def test_every_family_widens(mediator, outcome, monkeypatch):
    monkeypatch.setattr(hidden_confounder, "REFITS", 128)
    data, roles = family_trial(mediator, outcome, 600, np.random.default_rng(0))
    sensitivity = mg.assess_sensitivity(mg.mediate(data, **roles, draws=1000), delta=[0, 1.5], prior="uniform")
    assert width(rows(sensitivity, "total", delta=1.5)).sum() > 1.1 * width(rows(sensitivity, "total", delta=0)).sum()
    assert 0 <= abs(sensitivity.tipping_points["rho_interval"].item()) < abs(sensitivity.tipping_points["rho"].item())


def test_feedback_agrees_where_the_data_say_nothing_of_the_confounder():
    effects = mg.mediate(linear_trial(150), **ROLES, draws=2000)
    cut, joint = (mg.assess_sensitivity(effects, delta=0.3, feedback=feedback) for feedback in (False, True))
    for effect in ("nie", "total"):
        assert width(row(joint, effect)) == pytest.approx(width(row(cut, effect)), rel=0.12)
        assert row(joint, effect).estimate == pytest.approx(row(cut, effect).estimate, abs=0.02)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"delta": -1}, "delta"),
        ({"prior": "flat"}, "prior"),
        ({"center": {"outcom": 1}}, "Did you mean"),
        ({"center": {"treatment": 1}, "randomized": True}, "no link"),
    ],
)
def test_bad_arguments_are_named(effects, options, words):
    with pytest.raises(mg.MedgraphError, match=words):
        mg.assess_sensitivity(effects, **options)


def test_quick_refits_give_the_effects_of_scipys(monkeypatch):
    monkeypatch.setattr(hidden_confounder, "REFITS", 128)
    data, roles = family_trial("continuous", "binary", 400, np.random.default_rng(0))
    effects = mg.mediate(data, **roles, draws=1000)
    quick = mg.assess_sensitivity(effects, delta=1)
    monkeypatch.setattr(hidden_confounder, "nearby_mode", lambda density, guess, *_: find_mode(density, guess, 1e-4))
    plain = mg.assess_sensitivity(effects, delta=1)
    for effect in ("nie", "nde", "total"):
        one, other = row(quick, effect), row(plain, effect)
        assert (one.lower, one.upper) == pytest.approx((other.lower, other.upper), abs=0.01 * width(other))
    assert quick.tipping_points["strength"].item() == pytest.approx(plain.tipping_points["strength"].item(), rel=0.002)


@pytest.mark.parametrize("root", [0.1, 0.5, 0.51, 1.3, 2.9])
def test_a_bias_that_grows_with_the_squared_strength_tips_where_it_should(root):
    assert strengths.crossing(strengths.STRENGTHS[1:], lambda at: 1 - (at / root) ** 2) == pytest.approx(root)


def test_a_dip_within_a_stride_is_found_and_none_past_the_last_refit():
    found = strengths.crossing(strengths.STRENGTHS[1:], lambda at: (at - 1.25) ** 2 - 0.01)
    assert found == pytest.approx(1.15, abs=0.05)
    assert np.isnan(strengths.crossing(strengths.STRENGTHS[1:7], lambda at: 1 - at**2))


def test_strides_give_the_tipping_strengths_of_every_step(monkeypatch):
    data, roles = mixed_trial(400, 4, np.random.default_rng(0))
    effects = mg.mediate(data, **roles, mediator=["c0", "c1", "c2", "c3"], draws=1000)
    quick = mg.assess_sensitivity(effects, delta=0).tipping_points["strength"]
    monkeypatch.setattr(strengths, "STRIDE", 1)
    pd.testing.assert_series_equal(quick, mg.assess_sensitivity(effects, delta=0).tipping_points["strength"])
    assert quick.notna().sum() >= 3
