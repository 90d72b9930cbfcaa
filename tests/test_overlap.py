"""Balance, overlap, and which contrasts are refused."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import QUICK, ROLES, linear_trial
from scipy import stats

import medgraph as mg
from medgraph.core.options import EffectOptions
from medgraph.gformula.overlap import check_overlap
from medgraph.study.building import build_study


def cohort(assign, n=500, k=2, seed=0):
    """`assign` takes the covariates and standard logistic noise."""
    rng = np.random.default_rng(seed)
    z = rng.standard_normal((k, n))
    data = pd.DataFrame({f"z{number}": column for number, column in enumerate(z)})
    return data.assign(a=1 * assign(z, rng.logistic(size=n)), m=rng.standard_normal(n), y=rng.standard_normal(n))


def notes(data, form="adaptive", randomized=False, **roles):
    study = build_study(data, ROLES | {"baseline": "z*", "id": False} | roles | {"mediator": "m"})
    return [note.kind for note in check_overlap(study, EffectOptions(form=form, randomized=randomized))]


def test_the_tables_agree_with_pandas_and_statsmodels():
    data = cohort(lambda z, e: 2 * z[0] > e, 3000).assign(z1=lambda data: data["z1"] > 0)
    effects = mg.mediate(data, **ROLES | {"baseline": "z*"}, draws=1000)
    arms = data.groupby("a")[["z0", "z1"]]
    expected = arms.mean().diff().iloc[1] / arms.var(ddof=0).mean() ** 0.5
    assert effects.balance()["standardised_difference"].tolist() == pytest.approx(expected.tolist())
    score, share = smf.logit("a ~ z0 + z1", data).fit(disp=0).predict(), data["a"].mean()
    (found,) = effects.overlap().itertuples()
    gap = stats.ks_2samp(score[data["a"] == 0], score[data["a"] == 1]).statistic
    assert found.common == pytest.approx(1 - gap, abs=0.01)
    assert found.unmatched == pytest.approx(np.mean((score < share / 10) | (1 - score < (1 - share) / 10)), abs=0.02)
    assert "overlap poorly, mainly in z0:" in effects.summary()


SEPARATED = {
    "a threshold": lambda z, e: z[1] > 0.3,
    "a blurred threshold": lambda z, e: 25 * z[1] > e,
    "both tails": lambda z, e: np.abs(z[1]) > 0.8,
    "a sum": lambda z, e: z[0] + z[1] > 0,
    "a product": lambda z, e: z[0] * z[1] > 0,
    "one of three arms": lambda z, e: np.where(z[1] > 0.5, 2, e > 0),
    "a continuous exposure": lambda z, e: z[1] + 0.02 * e,
}


@pytest.mark.parametrize("name", SEPARATED)
def test_arms_that_the_baseline_separates_are_refused(name):
    data = cohort(SEPARATED[name])
    with pytest.raises(mg.MedgraphError, match=r"'z1'.*extrapolation alone"):
        notes(data)
    assert "separated" in notes(data, "linear")
    assert notes(data, randomized=True) == []


def test_one_separating_covariate_is_found_among_many_and_despite_gaps():
    data = cohort(SEPARATED["a threshold"], 80, 20)
    with pytest.raises(mg.MedgraphError, match="through 'z1':"):
        notes(data.assign(z1=data["z1"][10:]))


def test_analyze_refuses_before_discovery(monkeypatch):
    monkeypatch.setattr("medgraph.pipeline.select_graph", None)
    with pytest.raises(mg.MedgraphError, match="extrapolation alone"):
        mg.analyze(cohort(SEPARATED["a sum"]), treatment="a", outcome="y", baseline="z*", candidates="m", **QUICK)


def test_a_value_beyond_the_exposures_range():
    data = cohort(lambda z, e: e)
    with pytest.raises(mg.MedgraphError, match="treated is 40, but 'a' runs from"):
        notes(data, treated=40, randomized=True)
    assert notes(data, "linear", treated=40) == ["beyond_range"]


@pytest.mark.parametrize(("n", "k"), [(12, 1), (20, 10), (30, 20), (60, 30)])
def test_a_small_trial_is_never_refused(n, k):
    for seed in range(25):
        assert notes(cohort(lambda z, e: e > np.median(e), n, k, seed)) == []


@pytest.mark.parametrize("k", [1, 3, 8])
def test_few_clusters_are_never_refused(k):
    for seed in range(25):
        people = cohort(lambda z, e: e > np.sort(e)[15], 20, k, seed).rename_axis("person").reset_index()
        assert "separated" not in notes(people.loc[people.index.repeat(12)], id="person")


def test_an_ordinary_cohort_passes_without_a_word():
    for seed in range(10):
        assert notes(cohort(lambda z, e: e < -0.6 + 0.4 * z[0] + 0.5 * z[0] ** 2, 1000, 2, seed)) == []


def test_a_trial_has_no_balance_table():
    with pytest.raises(mg.MedgraphError, match="for a cohort"):
        mg.mediate(linear_trial(), **ROLES, randomized=True, draws=1000).balance()
