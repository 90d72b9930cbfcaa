import json

import numpy as np
import pandas as pd
import pytest
from helpers import ROLES, ROOT, linear_trial, row, width

import medgraph as mg
from medgraph.report.participant_tables import participant_tables
from medgraph.stability.subsamples import Subsamples
from medgraph.study.building import build_study
from medgraph.study.rare_levels import rare_levels
from medgraph.study.sampling_variance import sum_variances
from medgraph.study.splitting import split_study

FILES = ROOT / "tests" / "files"
WHOLE = {"weights": "w", "strata": "stratum", "cluster": "psu"}
LINEAR = {"form": "linear", "draws": 1000, "n_jobs": 1}


@pytest.fixture(scope="module")
def survey():
    return pd.read_csv(FILES / "survey.csv")


def study(data, **more):
    return build_study(data, ROLES | more)


def kinds(found):
    return [note.kind for note in found.notes]


def schools(n=400, size=20):
    data = linear_trial(n)
    return data.assign(school=data.index // size, a=data.index // size % 2)


@pytest.mark.parametrize(("name", "design"), [("whole", WHOLE), ("weights", {"weights": "w"})])
def test_paths_and_total_agree_with_r_survey(survey, name, design):
    options = LINEAR | design | {"draws": 4000}
    effects = mg.mediate(survey, **ROLES, **options)
    paths = effects.coefficients().set_index(["model", "term"])
    logistic = mg.mediate(survey, **ROLES | {"outcome": "event"}, **options).coefficients().set_index(["model", "term"])
    found = {
        "a to m": paths.loc["m", "a[1]"],
        "m to y": paths.loc["y", "m"],
        "a to y": paths.loc["y", "a[1]"],
        "total": row(effects, "total"),
        "plain": effects.computed.unadjusted.iloc[0],
        "m to event": logistic.loc["event", "m"],
    }
    for answer in pd.read_csv(FILES / "survey_answers.csv").query("design == @name").itertuples():
        own = found[answer.quantity]
        assert own.estimate == pytest.approx(answer.estimate, abs=width(own) / 16), answer.quantity
        assert width(own) == pytest.approx(width(answer), rel=0.15), answer.quantity


def test_the_scale_of_the_weights_changes_nothing_and_equal_weights_are_none():
    data = linear_trial(320).assign(w=np.random.default_rng(1).lognormal(size=320))

    def table(own, **more):
        return mg.mediate(own, **ROLES, **LINEAR, **more).tidy()

    assert table(data, weights="w").equals(table(data.assign(w=1000 * data["w"])[::-1], weights="w"))
    assert table(data.assign(w=7.3), weights="w").equals(table(data))


@pytest.mark.parametrize("seed", range(12))
def test_the_variance_is_the_textbook_one_for_a_subpopulation(seed):
    """Coarse values make equal rows with unequal weights, and zero weights empty some clusters."""
    rng, n = np.random.default_rng(seed), 150
    data = linear_trial(n, seed).clip(0, 1).round()
    data = data.assign(w=rng.choice([0, 1, 5.0], n), stratum=rng.integers(0, 3, n), psu=rng.integers(0, 25, n))
    data.loc[0, ["stratum", "w"]] = 9, 1  # a stratum of one
    unit = data["psu"] if seed % 2 else data.index
    found = study(data, weights="w", strata="stratum", cluster="psu" if seed % 2 else None)
    mean = np.average(data["y"], weights=data["w"])
    totals = ((data["y"] - mean) * data["w"] / data["w"].sum()).groupby([data["stratum"], unit]).sum()
    strata = [own for _, own in totals.groupby(level=0)]
    # The overall mean's degree of freedom is left to the caller.
    wanted = sum(len(own) * own.var() * (1 - 1 / len(totals)) if len(own) > 1 else own.iloc[0] ** 2 for own in strata)
    assert sum_variances((found.values("y")[None] - mean) / found.n, found)[0] == pytest.approx(wanted, rel=1e-5)
    assert {"zero_weights", "lonely_strata"} <= set(kinds(found))
    assert found.effective_people == pytest.approx(data["w"].sum() ** 2 / np.square(data["w"]).sum())


def test_with_count_a_weight_is_that_of_each_observation():
    data = linear_trial(60).assign(times=np.arange(60) % 3 + 1, w=np.arange(60) % 4 + 1.5)
    rows = data.loc[data.index.repeat(data["times"])]
    assert study(data, count="times", weights="w").fingerprint() == study(rows, weights="w").fingerprint()


def test_the_fingerprint_covers_the_design(survey):
    changes = [{}, {"w": survey["w"] + 500}, {"psu": survey.index % 4}, {"stratum": survey["stratum"] // 2}]
    assert len({study(survey.assign(**change), **WHOLE).fingerprint() for change in changes}) == 4


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("w", -1, "not negative"),
        ("w", np.nan, "is empty in 1 row"),
        ("w", "heavy", "must be a number"),
        ("psu", np.nan, "cluster 'psu' is empty"),
        ("stratum", np.nan, "stratum 'stratum' is empty"),
    ],
)
def test_a_bad_design_is_refused(survey, column, value, message):
    with pytest.raises(mg.MedgraphError, match=message):
        study(survey.assign(**{column: [value, *survey[column][1:]]}), **WHOLE)


def test_too_few_clusters_and_adjusting_for_assigned_ones_are_refused(survey):
    with pytest.raises(mg.MedgraphError, match=r"4 clusters.*give strata"):
        study(survey, cluster="psu")
    with pytest.raises(mg.MedgraphError, match="nothing to compare"):
        study(schools(), cluster="school", baseline=["school"])


def test_ids_may_restart_in_each_cluster_and_draw_no_question():
    data = schools().assign(id=np.arange(400) % 10)
    with pytest.raises(mg.MedgraphError, match='cluster="school"'):
        study(data)
    assert study(data, cluster="school").n_people == 400
    nested = study(data, cluster="school", id="id")
    assert (nested.n, nested.n_people, nested.n_participants) == (400, 200, 20)


def test_a_level_is_rare_by_its_people_and_not_its_clusters():
    data = schools().assign(z=["isle"] * 20 + ["town", "city"] * 190)
    assert not rare_levels(study(data, cluster="school"), {})
    assert rare_levels(study(data.assign(who=data.index // 5), cluster="school", id="who"), {})


def test_subsamples_and_splits_keep_clusters_whole(survey):
    found = study(survey, **WHOLE)
    for counts in Subsamples(found, np.array([0.5]), 0).counts(range(3), np.array([0]))[:, 0]:
        assert sorted(np.bincount(found.cluster, counts)) == [0] * 30 + [20] * 30
    for part in split_study(found, 0.5, 0):
        assert set(np.bincount(part.cluster, part.counts)) == {20} and part.weights.sum() == pytest.approx(part.n)


def test_matched_pairs_that_are_adjusted_for_give_the_paired_t_interval():
    data = schools(600).assign(pair=lambda own: own["school"] // 2)
    data["m"] += np.random.default_rng(3).normal(0, 0.7, 30)[data["school"]] + data["pair"] % 4
    effects = mg.mediate(data, **ROLES | {"baseline": ["pair"]}, cluster="school", strata="pair", **LINEAR)
    gaps = data.groupby(["pair", "a"])["m"].mean().unstack().diff(axis=1)[1]
    path = effects.coefficients().set_index(["model", "term"]).loc["m", "a[1]"]
    assert width(path) == pytest.approx(2 * 2.145 * gaps.sem(), rel=0.15)


def test_dropout_that_follows_the_weights_is_imputed_from_them():
    rng, data = np.random.default_rng(0), linear_trial(2000)
    heavy = rng.random(2000) < 0.5
    data = data.assign(w=1 + 2.0 * heavy, y=data["y"] + 3 * heavy * data["a"])
    gappy = data.assign(y=data["y"].mask(heavy & (rng.random(2000) < 0.7)))
    whole, imputed = (row(mg.mediate(own, **ROLES, **LINEAR, weights="w"), "total") for own in (data, gappy))
    dropped = row(mg.mediate(gappy, **ROLES, **LINEAR, weights="w", missing="drop"), "total")
    assert abs(imputed.estimate - whole.estimate) < 0.2 and whole.estimate - dropped.estimate > 0.6


def test_unequal_weights_give_discovery_no_false_evidence():
    rng, n = np.random.default_rng(0), 400
    noise = {f"c{k}": rng.standard_normal(n) for k in range(40)}
    data = linear_trial(n).assign(**noise, w=rng.lognormal(0, 1.2, n))
    table = mg.discover(data, treatment="a", outcome="y", candidates="c*", weights="w").computed.screening
    # Each is chi-squared on one degree of freedom. Taken as counts, these weights would about quadruple it.
    assert 0.5 < table["treatment_statistic"].mean() < 1.4 and 0.5 < table["outcome_statistic"].mean() < 1.4


def test_the_report_counts_clusters_and_weights_its_shares(survey, tmp_path):
    roles = {"treatment": "a", "candidates": ["m"], "outcome": "event", "baseline": ["z"]}
    result = mg.analyze(survey, **roles, **WHOLE, **LINEAR, replicates=5, delta=None)
    text = str(result.summary())
    assert "1,200 observations in 60 clusters" in text and "Kish" in text and "half the clusters" in text
    flow, _, later = (dict(each.cells.iloc[:, [0, 2]].to_numpy()) for each in participant_tables(result.computed))
    treated = survey[survey["a"] == 1]
    share = np.average(treated["event"], weights=treated["w"])
    assert later["  1"] == f"{treated['event'].sum()} ({100 * share:.1f})"
    assert flow[f"Clusters ({WHOLE['cluster']})"] == "60" and "Participants" not in flow
    record = json.dumps(result.to_dict())
    assert '"participants": 1200' in record and '"clusters": 60' in record and '"strata": 15' in record
