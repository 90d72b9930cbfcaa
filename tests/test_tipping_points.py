import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from error_correlation import confounded_trial
from helpers import ROLES, SHARED, linear_trial, needs_shared, row
from scipy.special import ndtr
from trials import family_trial

import medgraph as mg


def tipping(data, **roles):
    effects = mg.mediate(data, **roles, draws=1000)
    return effects, mg.assess_sensitivity(effects, delta=0)


def point(data, **roles):
    return tipping(data, **roles)[1].tipping_points.iloc[0]


@needs_shared
def test_framing_agrees_with_medsens():
    """R mediation 4.5.1 gives 0.68 and 0.62, and for the probit outcome 0.34 and 0.25.

    For a probit slope k (per residual SD of the mediator) it takes k / (1 + sqrt(k^2)) where k / sqrt(1 + k^2) is
    meant, and so gives 0.42 for a true correlation of 0.6. Its two figures are put right here.
    """
    data = mg.read_data(SHARED / "data" / "framing.csv")
    roles = {"treatment": "treat", "mediator": "emo", "baseline": ["age", "educ", "gender", "income"], "form": "linear"}
    linear = point(data, **roles, outcome="p_harm", types={"p_harm": "continuous"})
    assert [linear["rho"], linear["rho_interval"]] == pytest.approx([0.68, 0.62], abs=0.03)
    probit, slopes = point(data, **roles, outcome="cong_mesg", link="probit"), np.array([0.34 / 0.66, 0.25 / 0.75])
    assert [probit["rho"], probit["rho_interval"]] == pytest.approx(slopes / np.hypot(1, slopes), abs=0.03)


def test_the_curve_is_imais_formula_and_starts_from_the_main_result():
    data = linear_trial(500, through=-0.4)
    effects, sensitivity = tipping(data, **ROLES, form="linear")
    first, second = (smf.ols(f"{name} ~ a + z", data).fit() for name in "my")
    seen = np.corrcoef(first.resid, second.resid)[0, 1]
    curve = sensitivity.by_rho().set_index("rho")
    rho = curve.index.to_numpy()
    formula = (
        first.params["a"] * np.sqrt(second.scale / first.scale) * (seen - rho * np.sqrt((1 - seen**2) / (1 - rho**2)))
    )
    np.testing.assert_allclose(curve["estimate"], formula, atol=0.005, rtol=0.02)
    plain = row(effects, "nie")
    assert curve.loc[0, ["lower", "upper"]].tolist() == pytest.approx([plain.lower, plain.upper])
    (found,) = sensitivity.tipping_points.itertuples()
    assert found.rho == pytest.approx(seen, abs=1e-3)
    assert found.rho_interval == pytest.approx(np.tanh(np.arctanh(seen) + 1.96 / np.sqrt(500 - 5)), abs=0.02)
    # A covariate's rho is the error correlation that hiding it brings about.
    links = first.params["z"], (full := smf.ols("y ~ a + m + z", data).fit()).params["z"]
    shares = [link**2 * data["z"].var() / fit.scale for link, fit in zip(links, (first, full), strict=True)]
    assert found.covariate_rho == pytest.approx(np.sqrt(np.prod(np.divide(shares, np.add(1, shares)))), abs=0.005)
    assert np.isnan(found.e_value) and f"outcome at {found.rho_interval:.2f}" in sensitivity.summary()


@pytest.mark.parametrize(
    ("confounder", "outcome"),
    [("skewed", "continuous"), ("normal", "binary"), ("binary", "ordinal"), ("normal", "survival")],
)
def test_rho_is_the_correlation_of_a_confounder_that_creates_the_whole_effect(confounder, outcome):
    data, roles, truth = confounded_trial(confounder, outcome, 2, 3000, np.random.default_rng(0))
    assert point(data, **roles, form="linear")["rho"] == pytest.approx(truth, abs=0.05)


@pytest.mark.parametrize("kind", ["binary", "count", "nominal"])
def test_a_discrete_mediators_rho_is_that_of_its_latent_error(kind):
    from scipy.stats import nbinom

    rng, n = np.random.default_rng(1), 3000
    a, errors = rng.integers(0, 2, n), rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], n).T
    m = {
        "binary": 1 * (0.6 * a + errors[0] > 0.3),
        "count": nbinom.ppf(ndtr(errors[0]), 3, 3 / (3 + np.exp(0.5 + 0.5 * a))),
        "nominal": np.array(["mid", "low", "top"])[[1, 0, 2]][np.digitize(0.6 * a + errors[0], [-0.3, 0.8])],
    }[kind]
    data = pd.DataFrame({"a": a, "m": m, "y": 1 * (0.3 * a + errors[1] > 0)})
    found = point(data, treatment="a", mediator="m", outcome="y", types={"m": kind}, form="linear")
    assert found["rho"] == pytest.approx(0.6, abs=0.05) and 0.45 < found["rho_interval"] < found["rho"]


def test_each_of_several_mediators_has_its_partial_correlation_in_any_order():
    data = linear_trial(600)
    data["k"] = 0.5 * data["a"] + 0.5 * data["m"] + np.random.default_rng(5).standard_normal(600)
    data["y"] += 0.3 * data["k"]
    tables = [
        tipping(data, **{**ROLES, "mediator": names}, form="linear")[1].tipping_points
        for names in (["m", "k"], ["k", "m"])
    ]
    for table in tables:
        for name, other in ("mk", "km"):
            residuals = [smf.ols(f"{each} ~ a + z + {other}", data).fit().resid for each in (name, "y")]
            assert table.set_index("mediator").loc[name, "rho"] == pytest.approx(np.corrcoef(residuals)[0, 1], abs=1e-3)
    # The joint effect's is the least multiple correlation that accounts for it.
    paths, outcome = [smf.ols(f"{name} ~ a + z", data).fit() for name in "mk"], smf.ols("y ~ a + z + m + k", data).fit()
    shifts = np.array([fit.params["a"] for fit in paths])
    length = np.sqrt(shifts @ np.linalg.solve(np.cov([fit.resid for fit in paths]), shifts))
    odds = shifts @ outcome.params[["m", "k"]] / (outcome.resid.std() * length)
    assert [table["rho"][0] for table in tables] == pytest.approx([odds / np.hypot(1, odds)] * 2, abs=1e-3)


def test_an_interval_that_holds_zero_claims_no_robustness():
    data, roles = family_trial("continuous", "binary", 200, np.random.default_rng(0))
    effects, sensitivity = tipping(data.assign(m=data["m"].sample(frac=1, random_state=1).to_numpy()), **roles)
    assert row(effects, "nie").lower < 0 < row(effects, "nie").upper
    assert sensitivity.tipping_points[["rho_interval", "e_value_interval"]].values.tolist() == [[0, 1]]
    assert "already holds zero" in sensitivity.summary() and "would hold zero" not in sensitivity.summary()


@pytest.mark.parametrize(
    ("outcome", "scale"), [("binary", "risk_ratio"), ("count", "rate_ratio"), ("survival", "risk_ratio")]
)
def test_an_e_value_is_the_confounding_whose_bound_equals_the_ratio(outcome, scale):
    data, roles = family_trial("continuous", outcome, 500, np.random.default_rng(0))
    effects, sensitivity = tipping(data, **roles, form="linear")
    ratio, (found,) = row(effects, "nie", scale), sensitivity.tipping_points.itertuples()
    for value, wanted in ((found.e_value, ratio.estimate), (found.e_value_interval, ratio.lower)):
        assert wanted > 1 and value**2 / (2 * value - 1) == pytest.approx(wanted)
