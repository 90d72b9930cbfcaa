"""Candidates by the thousand: the pre-screen, its shortlist, and what is shown of the rest."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import medgraph as mg
from medgraph.core import limits
from medgraph.discovery import shortlist
from medgraph.discovery.marginal import marginal_tests
from medgraph.discovery.shortlist import screened_study
from medgraph.report import array_text, candidates_figure
from medgraph.study.building import build_study
from medgraph.study.splitting import split_study

ROLES = {"treatment": "arm", "outcome": "y", "baseline": "age", "candidates": "g*"}
N = 400


@pytest.fixture(autouse=True)
def small_arrays(monkeypatch):
    monkeypatch.setattr(limits, "WIDE", 50)
    monkeypatch.setattr(limits, "COLUMNS_IN_USE", 100)
    monkeypatch.setattr(shortlist, "BEST_OF_EACH", 4)
    monkeypatch.setattr(shortlist, "MOST_CONTENDERS", 6)


def trial(width=200, seed=0):
    """g0 is the mediator."""
    rng = np.random.default_rng(seed)
    arm, age, values = rng.integers(2, size=N), rng.normal(size=N), rng.normal(size=(N, width))
    values[:, 0] += arm
    frame = pd.DataFrame(values, columns=[f"g{number}" for number in range(width)])
    return frame.assign(arm=arm, age=age, y=values[:, 0] + age + rng.normal(size=N))


def marginal(frame, values, **roles):
    """Of these columns x rows. The study's rows are found again by `age`."""
    study = build_study(frame, {**ROLES, "candidates": "g0", **roles})
    rows = pd.Index(frame["age"]).get_indexer(study.values("age"))
    return marginal_tests(study, [values[:, rows]])


def test_the_statistics_are_those_of_one_regression_at_a_time():
    rng = np.random.default_rng(1)
    frame = trial(1).assign(sex=rng.integers(2, size=N), w=rng.uniform(0.5, 2, N), site=np.arange(N) // 4)
    values = 1e6 + rng.uniform(size=(6, N)) + 0.1 * frame[["arm", "y"]].sum(axis=1).to_numpy().clip(-2, 2)
    tests = marginal(frame, values, baseline="sex", weights="w", cluster="site", candidates=["age"])
    w = frame["w"].to_numpy()
    for link, target, given in ((tests.treatment, "arm", ["sex"]), (tests.outcome, "y", ["sex", "arm"])):
        design = np.column_stack([np.ones(N), frame[given]])
        hat = design @ np.linalg.solve(design.T * w @ design, design.T * w)
        r = frame[target].to_numpy() - hat @ frame[target].to_numpy()
        for x, statistic, sign in zip(values - values @ hat.T, link.statistic, link.sign, strict=True):
            sandwich = np.square(np.bincount(frame["site"], w * x * r)).sum()
            variance = max(sandwich, np.square(w * x).sum() * np.average(r**2, weights=w))
            assert statistic == pytest.approx((w @ (x * r)) ** 2 / variance * (1 - design.shape[1] / N), rel=1e-3)
            assert sign == np.sign(w @ (x * r))


@pytest.mark.parametrize("kind", ["skewed", "rare", "gaps", "clustered", "confounded", "survival", "three arms"])
def test_p_values_hold_with_no_link(kind):
    rng, frame, roles = np.random.default_rng(2), trial(1), {}
    values = rng.normal(size=(3000, N))
    if kind == "skewed":
        values = np.exp(1.5 * values)
    elif kind == "rare":
        values, frame["y"] = (values > 1.5).astype(float), rng.random(N) < 0.15
    elif kind == "gaps":
        values += 2 * frame["age"].to_numpy()
        values[rng.random(values.shape) < 0.4 * (frame["age"] * frame["arm"] > 0).to_numpy()] = np.nan
    elif kind == "clustered":
        site, roles = np.arange(N) // 8, {"cluster": "site"}
        frame = frame.assign(site=site, arm=site % 2, y=frame["y"] + rng.normal(size=N)[site])
        values += values[:, site]
    elif kind == "confounded":
        frame["arm"] = rng.random(N) < stats.norm.cdf(frame["age"].abs() - 0.8)
        values += frame["age"].abs().to_numpy()
    elif kind == "survival":
        time, roles = rng.exponential(np.exp(-frame["age"])), {"time": "time"}
        frame = frame.assign(time=np.minimum(time, 1), y=time < 1)
        values += frame["age"].to_numpy()
    else:
        frame["arm"], roles = rng.integers(3, size=N), {"control": 0}
    tests = marginal(frame, values, **roles)
    for link in (tests.treatment, tests.outcome):
        assert 0.02 < np.mean(link.p < 0.05) < 0.065
        assert np.sum(link.p < 0.001) < 10


def test_a_wild_value_a_code_or_a_unit_hides_no_link():
    frame = trial(1)
    values = np.tile(frame["g0"].to_numpy(), (5, 1))
    values[1, 7], values[2, :12], values[3, 5] = 1e9, -999, np.inf
    values[4] *= 1e-30
    tests = marginal(frame, values)
    for link in (tests.treatment, tests.outcome):
        assert link.statistic.min() > 0.5 * link.statistic[0] > 25


def test_links_that_cancel_between_subgroups_are_seen_with_a_moderator():
    frame = trial(1).assign(sex=np.arange(N) % 2)
    values = np.random.default_rng(3).normal(size=(1, N)) + ((frame["arm"] - 0.5) * (2 * frame["sex"] - 1)).to_numpy()
    assert marginal(frame, values, moderator="sex").treatment.p[0] < 1e-8 < marginal(frame, values).treatment.p[0]


def test_a_crowd_that_treatment_moves_does_not_push_a_mediator_off_the_shortlist():
    rng = np.random.default_rng(4)
    first, second = rng.random((2, 10_000))
    first[1:3000] *= 1e-30
    first[0], second[0] = 1e-6, 1e-6
    usable = np.arange(10_000) != 5
    chosen = shortlist.shortlist(first, second, usable)
    assert chosen[0] and not chosen[5] and chosen.sum() <= 18


def test_every_candidate_has_a_row_and_is_counted():
    frame = trial().assign(g1=3.0, g2=np.nan, g3=np.where(np.arange(N) < 300, np.nan, np.arange(N) / 7))
    frame["g_text"] = np.where(np.arange(N) % 3, "yes", "no")
    found = mg.discover(frame, **ROLES)
    table, study = found.tidy().set_index("candidate"), found.computed.study
    assert found.mediators == ("g0",)
    assert sorted(table.index) == sorted(frame.filter(regex="^g"))
    assert table["reason"][["g1", "g2", "g3"]].tolist() == ["is constant", "has no values", "is mostly missing (75%)"]
    assert study.n_candidates == 198 and "g_text" in study.roles.candidates
    rest = table[table["verdict"] == array_text.LEFT_OUT]
    assert len(rest) == 198 - len(study.roles.candidates) > 170
    assert (rest["p_value"] == rest[["treatment_p", "outcome_p"]].max(axis=1)).all() and (rest["q_value"] == 1).all()
    assert study.prescreen.n_moved_left_out(0.2) == (rest["treatment_p"] < 0.2).sum()
    assert study.prescreen.n_left_out_below(0.2) == (rest[["treatment_p", "outcome_p"]].min(axis=1) < 0.2).sum()


@pytest.mark.parametrize("codes", [[9], {"g*": [9]}])
def test_a_declared_code_is_a_gap(codes):
    frame = trial()
    gaps = np.random.default_rng(5).random(frame.shape) < 0.2 * frame.columns.str.startswith("g")
    coded = screened_study(frame.mask(gaps, 9), {**ROLES, "missing_codes": codes})
    blank = screened_study(frame.mask(gaps), ROLES)
    assert np.array_equal(coded.prescreen.smaller_p, blank.prescreen.smaller_p)
    with pytest.raises(mg.MedgraphError, match="depend on which are shortlisted"):
        screened_study(frame.mask(gaps), {**ROLES, "missing": "drop"})


def test_a_split_keeps_the_second_part_from_the_pre_screen():
    frame, given = trial(), {**ROLES, "split": 0.5, "seed": 3}
    study = screened_study(frame, given)
    held_out = frame["age"].isin(split_study(study, 0.5, 3)[1].values("age"))
    frame.loc[held_out, "g1":"g199"] += frame.loc[held_out, ["y"]].to_numpy()
    assert held_out.sum() in (199, 200, 201)
    assert np.array_equal(screened_study(frame, given).prescreen.smaller_p, study.prescreen.smaller_p)


def test_rows_stay_joined_when_some_are_left_out_and_the_rest_look_alike():
    frame = trial().assign(ok=np.arange(N) % 5 > 0).set_axis(np.arange(N)[::-1] * 2)
    frame["y"] = frame["y"] > 0.5
    study = screened_study(frame, {**ROLES, "baseline": None, "eligible": "ok"})
    kept = frame[frame["ok"]].set_index("g0").loc[study.values("g0")]
    assert study.n == 320 and np.array_equal(kept["y"], study.values("y"))
    assert study.prescreen.smaller_p.argmin() == 0


def test_every_kind_of_frame_and_a_parquet_file_give_one_study(tmp_path):
    frame = trial().astype({f"g{number}": "float32" for number in range(200)}).copy()
    frame.insert(90, "remark", pd.Categorical(np.where(np.arange(N) % 2, "b", "a"), ["b", "a"], ordered=True))
    frame.loc[3, "g5"] = np.nan
    frame.set_axis(np.arange(N) ** 2).to_parquet(tmp_path / "array.parquet")
    read = mg.read_data(tmp_path / "array.parquet")
    pd.testing.assert_frame_equal(read, frame)
    frame = frame.drop(columns="remark")
    others = [read, pl.from_pandas(frame), frame.convert_dtypes(dtype_backend="pyarrow"), frame.iloc[::-1, ::-1]]
    assert {screened_study(each, ROLES).fingerprint() for each in others} == {
        screened_study(frame, ROLES).fingerprint()
    }


def test_repeated_participants_are_still_asked_about():
    frame = trial().assign(id=np.arange(N) // 2)
    for roles in ({"candidates": "all"}, {"candidates": ["g0", "g1"]}):
        with pytest.raises(mg.MedgraphError, match="Is 'id' the participant"):
            screened_study(frame, ROLES | roles)


@pytest.mark.parametrize(
    ("roles", "words"),
    [({"visit": "week", "id": "id"}, "visits"), ({"id": "id"}, "a crossover"), ({"outcome": None}, "no outcome")],
)
def test_designs_that_cannot_be_pre_screened_are_refused(roles, words):
    frame = trial().assign(id=np.arange(N) // 2, week=np.arange(N) % 2, arm=(np.arange(N) + np.arange(N) // 2) % 2)
    with pytest.raises(mg.MedgraphError, match=f"200 candidates is over.*{words}"):
        mg.discover(frame, **ROLES | roles)


def test_the_report_shows_the_top_and_the_csv_holds_all(tmp_path, monkeypatch):
    monkeypatch.setattr(candidates_figure, "MOST_IN_A_GRAPH", 100)
    monkeypatch.setattr(array_text, "ROWS_IN_JSON", 5)
    trial().to_parquet(tmp_path / "array.parquet")
    data = mg.read_data(tmp_path / "array.parquet")
    result = mg.analyze(data, **ROLES, replicates=10, draws=1000, delta=None, n_jobs=1)
    folder = result.save(tmp_path / "results")
    table, record = pd.read_csv(folder / "screening.csv"), json.loads((folder / "results.json").read_text("utf-8"))
    assert len(table) == record["study"]["prescreen"]["tested"] == 200
    assert table.loc[0, ["candidate", "stability"]].tolist() == ["g0", 1]
    assert len(record["discovery"]["screening"]) == 5
    assert "array.parquet" in (folder / "study.toml").read_text("utf-8")
    assert ">g0<" in (folder / "screening.svg").read_text("utf-8") and not (folder / "graph.svg").exists()
    assert "screened 200 candidates" in (folder / "report.html").read_text("utf-8")
    assert sum(len(line.get_xydata()) for line in result.discovery.plot().axes[0].lines[2:]) == 200


def test_a_doubtful_column_is_set_aside_however_short_the_shortlist():
    data = trial().astype({"g7": str})
    data.loc[:3, "g7"] = "<LOD"
    found = mg.discover(data, **ROLES)
    assert found.mediators == ("g0",) and "g7" in found.computed.study.set_aside
