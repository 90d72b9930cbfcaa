"""Inputs that break other mediation tools."""

import missing_and_repeated as simulation
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import ROLES, counts_frame, linear_trial, row, rows, width

import medgraph as mg

NUMBERS = ["estimate", "lower", "upper"]
GRADES = ["No", "Mild", "Moderate", "Severe"]


def mediate(data, **changes):
    return mg.mediate(data, **ROLES | {"draws": 1000} | changes)


def graded(n=200):
    data = linear_trial(n)
    return data.assign(m=np.digitize(data["m"], [-0.5, 0.5, 1.2]), y=np.digitize(data["y"], [-0.5, 0.5, 1.2]))


def test_arms_written_as_text():
    data = linear_trial(200)
    worded = mediate(data.assign(a=data["a"].map({0: "Control", 1: "Treat"})))
    pd.testing.assert_frame_equal(worded.tidy()[NUMBERS], mediate(data).tidy()[NUMBERS])
    assert "Treat vs Control" in worded.summary()


def test_three_arms():
    data = linear_trial(600)
    high = (data["a"] == 1) & (data.index % 2 == 0)
    data = data.assign(
        a=np.where(high, "high", data["a"].map({0: "placebo", 1: "low"})), m=data["m"] + high, y=data["y"] + 0.5 * high
    )
    effects, fit = mediate(data), smf.ols("y ~ C(a, Treatment('placebo')) + z", data).fit()
    assert rows(effects, "total")["contrast"].tolist() == ["high vs placebo", "low vs placebo"]
    np.testing.assert_allclose(rows(effects, "total")["estimate"], fit.params.iloc[1:3], atol=0.015)


def test_worded_levels_with_a_declared_order():
    data = graded()
    worded = mediate(data.assign(y=np.array(GRADES)[data["y"]]), levels={"y": GRADES})
    pd.testing.assert_frame_equal(worded.tidy()[NUMBERS], mediate(data).tidy()[NUMBERS])
    assert rows(worded, "nie")["level"].tolist() == GRADES


def test_ordinal_mediator_and_outcome_in_200_rows():
    effects = mediate(graded())
    assert np.isfinite(effects.tidy()[NUMBERS]).all(axis=None)
    for effect in ("nie", "nde", "total", "cde"):
        assert rows(effects, effect)["estimate"].sum() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    ("changes", "other"), [({"baseline": ["z", "y"]}, "baseline"), ({"mediator": "y"}, "mediator")]
)
def test_the_outcome_in_a_second_role(changes, other):
    with pytest.raises(mg.MedgraphError, match=f"'y' is given both as outcome and as {other}"):
        mediate(linear_trial(30), **changes)


@pytest.mark.parametrize("role", ["offset", "time"])
def test_a_count_with_a_follow_up_time(role):
    rng = np.random.default_rng(0)
    data = linear_trial(1500)
    data["years"] = rng.uniform(0.5, 1.5, 1500) * (1 + 2 * data["a"])  # longer in the treated, which is no effect
    data["y"] = rng.poisson(data["years"] * np.exp(0.3 * data["m"]))
    effects = mediate(data, types={"y": "count"}, **{role: "years"})
    assert row(effects, "nde", "rate_ratio").estimate == pytest.approx(1, abs=0.08)
    assert row(effects, "nie", "rate_ratio").estimate == pytest.approx(np.exp(0.18), abs=0.05)


def test_a_total_effect_near_zero():
    effects = mediate(linear_trial(direct=-0.3))
    share = row(effects, "proportion_mediated")
    assert share.lower < -1 and share.upper > 2
    assert "unreliable" in effects.summary()
    assert "unreliable" not in mediate(linear_trial()).summary()


def test_one_missing_mediator_value_and_one_in_an_unused_column():
    data = linear_trial(200)
    plain, gappy = (mediate(own, form="linear") for own in (data, data.assign(m=data["m"].mask(data.index == 5))))
    assert gappy.computed.parts[0].study.n == 200 and "1 of " in gappy.summary()
    # Losing this value moves the effect by 0.02, as 40,000 draws show. The rest is for Monte Carlo error.
    assert row(gappy, "nie").estimate == pytest.approx(row(plain, "nie").estimate - 0.02, abs=0.01)
    pd.testing.assert_frame_equal(
        mediate(data.assign(unused=data["m"].mask(data.index == 5)), form="linear").tidy(), plain.tidy()
    )


def test_five_responses_a_person():
    rng, person = np.random.default_rng(0), np.repeat(np.arange(120), 5)
    data = simulation.simple_trial(
        person % 2, lambda: rng.standard_normal(120)[person] + 0.5 * rng.standard_normal(600)
    ).assign(person=person)
    robust = smf.ols("y ~ a + z", data).fit(cov_type="cluster", cov_kwds={"groups": person})
    assert row(mediate(data, id="person", draws=4000), "total").sd == pytest.approx(robust.bse["a"], rel=0.1)
    from medgraph.stability.subsamples import Subsamples

    study = mg.discover(data, treatment="a", id="person").computed.study
    (counts,) = Subsamples(study, np.array([0.5]), 1).counts(range(1), np.array([0]))[0]
    assert sorted(np.bincount(study.cluster, counts)) == [0] * 60 + [5] * 60


@pytest.mark.parametrize(("data", "value"), [(linear_trial(30), "high"), (graded(30), 1.5)])
def test_a_fixed_mediator_value_of_the_wrong_type(data, value):
    with pytest.raises(mg.MedgraphError, match="mediator_value"):
        mediate(data, mediator_value=value)


def test_too_few_draws():
    effects = mediate(linear_trial(), draws=20, interval=0.999)
    assert len(effects.draws) == 1000
    assert "draws was raised" in effects.summary() and "Monte Carlo error" in effects.summary()
    total = row(effects, "total")
    assert 0.01 < total.mc_error / total.sd < 0.07
    assert width(total) / total.sd == pytest.approx(2 * 3.29, rel=0.15)


def test_no_baseline_variables():
    assert "confounding of mediator and outcome is unadjusted" in mediate(linear_trial(50), baseline=None).summary()


@pytest.mark.parametrize(("settings", "zero", "other"), [({"direct": 0}, "nde", "nie"), ({"through": 0}, "nie", "nde")])
def test_full_mediation_and_none(settings, zero, other):
    effects = mediate(linear_trial(4000, **settings))
    assert row(effects, zero).lower < 0 < row(effects, zero).upper
    assert row(effects, other).lower > 0.2


def test_two_parallel_mediators():
    data = linear_trial(3000, direct=0)
    data["second"] = data["a"] + np.random.default_rng(9).standard_normal(3000)
    effects = mediate(data.eval("y = y + 0.5 * second"), mediator=["m", "second"])
    assert row(effects, "nde").lower < 0 < row(effects, "nde").upper
    assert rows(effects, "iie")["estimate"].tolist() == pytest.approx([0.3, 0.5], abs=0.06)


@pytest.mark.parametrize("space", ["decomposable", "graphical"])
def test_strata_too_sparse_for_a_test(space):
    table = counts_frame(np.array([[[9, 4], [0, 0]], [[0, 0], [3, 8]]]))  # v1 is a copy of v0
    smaller, larger = (
        mg.fit_loglinear(table, terms, count="count") for terms in ([["v0", "v1"], ["v0", "v2"]], [["v0", "v1", "v2"]])
    )
    comparison = smaller.compare(larger)
    assert (comparison.df, comparison.p_value) == (0, 1)
    assert "untestable" in comparison.summary() and "untestable" in smaller.summary()
    assert len(mg.search_loglinear(table, count="count", criterion="test", space=space).model.graph.edges) == 2


def test_zeros_in_two_opposite_corners():
    table = counts_frame(np.array([[[0, 5], [7, 4]], [[6, 9], [3, 0]]]))
    fit = mg.fit_loglinear(table, [["v0", "v1"], ["v0", "v2"], ["v1", "v2"]], count="count")
    assert (fit.df, fit.nominal_df, fit.g2) == (0, 1, pytest.approx(0, abs=1e-9))
    assert "boundary" in fit.summary()


def test_eighty_variables_and_a_dense_graph():
    rng = np.random.default_rng(0)
    data = pd.DataFrame((rng.standard_normal((2000, 1)) + rng.standard_normal((2000, 80)) > 0) * 1).add_prefix("v")
    search = mg.search_loglinear(data)
    assert len(search.model.graph.edges) > 250 and "AIC" in search.summary()
    with pytest.raises(mg.MedgraphError, match="limit"):
        mg.fit_loglinear(data, [list(data.columns)])
    with pytest.raises(mg.MedgraphError, match="limit"):
        mg.search_loglinear(data, space="hierarchical")


def test_a_misspelt_column():
    with pytest.raises(mg.MedgraphError, match="Did you mean 'sleep_score'"):
        mediate(linear_trial(30).rename(columns={"m": "sleep_score"}), mediator="sleep_scroe")
