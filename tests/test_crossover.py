import numpy as np
import pandas as pd
import pytest
from helpers import row
from scipy.special import expit

import medgraph as mg

ROLES = {"treatment": "a", "outcome": "y", "id": "id", "draws": 1000, "n_jobs": 1}


def crossover(n=300, seed=0, through=0.0, periods=2):
    """A trait lies behind both m and y. The indirect effect is `through`, and the direct effect 0.5."""
    rng = np.random.default_rng(seed)
    person, period = np.divmod(np.arange(n * periods), periods)
    trait, a = rng.standard_normal(n)[person], (rng.integers(0, 2, n)[person] + period) % 2
    m = a + trait + rng.standard_normal(len(a))
    y = 0.5 * a + through * m + 1.5 * trait + 0.3 * period + rng.standard_normal(len(a))
    return pd.DataFrame({"id": person, "period": period, "a": a, "m": m, "y": y, "trait": trait})


def fixed_effects(data, response, columns):
    """Least squares with an intercept for each person."""
    matrix = np.column_stack([data[columns], pd.get_dummies(data["id"], dtype=float)])
    return dict(zip(columns, np.linalg.lstsq(matrix, data[response])[0], strict=False))


@pytest.mark.parametrize("seed", range(2))
def test_unbalanced_data_and_a_changing_covariate_give_the_fixed_effects_fit(seed):
    data = crossover(150, seed, through=0.4, periods=3).sample(frac=0.7, random_state=seed)
    data["w"] = data["trait"] + np.random.default_rng(seed).standard_normal(len(data))
    data = data.assign(second=1 * (data["period"] == 1), third=1 * (data["period"] == 2))
    effects = mg.mediate(data, mediator="m", baseline=["w"], visit="period", form="linear", **ROLES)
    given = ["a", "w", "second", "third"]
    first, second = fixed_effects(data, "m", given), fixed_effects(data, "y", [*given, "m"])
    for effect, expected in (("nie", first["a"] * second["m"]), ("nde", second["a"])):
        assert row(effects, effect).estimate == pytest.approx(expected, abs=0.15 * row(effects, effect).sd)


def test_the_means_follow_curves_and_products():
    data = crossover(150, through=0.4, periods=3)
    data = data.assign(m=np.exp(data["m"] / 3), product=lambda d: d["a"] * np.log(d["m"]), log=lambda d: np.log(d["m"]))
    effects = mg.mediate(data, mediator="m", terms={"y": ["a", "log(m)", "a:log(m)"]}, form="linear", **ROLES)
    found = effects.coefficients().query("model == 'y'").set_index("term").loc["log(m)"]
    expected = fixed_effects(data, "y", ["a", "log", "product"])["log"]
    assert found["estimate"] == pytest.approx(expected, abs=0.15 * found["sd"])


def test_a_trait_does_not_pass_for_mediation_even_with_gaps():
    data = crossover(1000)
    assert row(mg.mediate(data, mediator="m", **ROLES | {"id": False}), "nie").lower > 0.5
    data["m"] = data["m"].mask(np.random.default_rng(0).random(len(data)) < 0.5 * (data["y"] > 0))
    found = row(mg.mediate(data, mediator="m", form="linear", **ROLES), "nie")
    assert found.lower < 0 < found.upper < 0.15


def test_a_binary_outcome_meets_the_mediator_and_its_trait_together():
    data, rng = crossover(4000), np.random.default_rng(1)

    def risk(a, m):
        return expit(0.5 * a + 0.8 * m + 1.2 * data["trait"] - 1)

    untreated = data["m"] - data["a"]
    truth = np.mean([risk(a, untreated + 1) - risk(a, untreated) for a in (0, 1)])
    data["y"] = 1 * (rng.random(len(data)) < risk(data["a"], data["m"]))
    effects = mg.mediate(data, mediator="m", form="linear", **ROLES)
    assert row(effects, "nie").estimate == pytest.approx(truth, abs=2.5 * row(effects, "nie").sd)
    arms = data.groupby("a")["y"].mean()
    assert row(effects, "total").estimate == pytest.approx(arms[1] - arms[0], rel=0.03)


def test_a_whole_analysis_passes_over_the_traits_proxy_and_says_what_it_did():
    data = crossover(through=0.5)
    data["proxy"] = data["a"] + data["trait"] + 0.5 * np.random.default_rng(1).standard_normal(len(data))
    result = mg.analyze(data, candidates=["m", "proxy"], visit="period", replicates=10, delta=[0], **ROLES)
    assert list(result.mediators) == ["m"]
    summary = result.summary()
    assert "compared with themselves" in summary
    assert "no carry-over" in summary
    assert "person's mean" not in summary
    assert "overlap" not in summary
    # Within people both errors have an SD of 1, so their correlation is 0.5 / sqrt(1.25).
    assert result.sensitivity.tipping_points["rho"].iloc[0] == pytest.approx(0.447, abs=0.1)


def test_reliability_corrects_the_slope_within_people():
    data = crossover(3000, through=0.5)
    noisy = data["m"] + 0.7 * np.random.default_rng(1).standard_normal(len(data))
    share = data["m"].var() / noisy.var()
    effects = mg.mediate(data.assign(m=noisy), mediator="m", reliability={"m": share}, form="linear", **ROLES)
    assert row(effects, "nie").estimate == pytest.approx(0.5, abs=0.08)


def test_what_cannot_be_compared_within_people_is_refused():
    data = crossover(100)
    mistyped = data.assign(a=np.where(data.index == 0, 1, data["id"] % 2))
    once = data.assign(m=data.groupby("id")["m"].transform("first"))
    one_order = data.assign(a=np.where(data["id"] < 80, data["period"], 1 - data["period"])).drop(range(160, 200, 2))
    for frame, words in ((mistyped, "only 1 of the 100"), (once, "'m' never varies"), (one_order, "same order")):
        with pytest.raises(mg.MedgraphError, match=words):
            mg.mediate(frame, mediator="m", visit="period", form="linear", **ROLES)


def test_adjusting_for_the_sequence_changes_little():
    data = crossover(through=0.5)
    data["sequence"] = data.groupby("id")["a"].transform("first")
    plain, adjusted = (
        row(mg.mediate(data, **{**ROLES, "mediator": "m", "visit": "period", "baseline": own}), "nie")
        for own in ([], ["sequence"])
    )
    assert adjusted.estimate == pytest.approx(plain.estimate, abs=0.2 * plain.sd)
