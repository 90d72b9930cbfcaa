import json

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, ROLES, linear_trial, page_words, row

import medgraph
from medgraph import MedgraphError
from medgraph.cli.main import main
from medgraph.study.building import build_study

LONG = {**ROLES, "id": "id", "visit": "week"}
FAST = {"draws": 1000, "n_jobs": 1, "form": "linear"}


def followed(n=600, seed=0, visits=3, leaving=0.0):
    """Through m, the effect at visits 1, 2 and 3 is 0.4, 0.8 and 1.1; the direct effect is 0.3, 0.45 and 0.525."""
    rng = np.random.default_rng(seed)
    a, z = rng.integers(0, 2, n), rng.standard_normal(n)
    m, y, there, frames = 0, 0, np.ones(n, bool), []
    for visit in range(visits):
        m = 0.8 * a + 0.3 * z + 0.5 * m + rng.standard_normal(n)
        y = 0.3 * a + 0.3 * z + 0.5 * m + 0.5 * y + rng.standard_normal(n)
        frames.append(pd.DataFrame({"id": range(n), "week": 4 * visit + 4, "a": a, "z": z, "m": m, "y": y})[there])
        there = there & (rng.random(n) > leaving * (y > 0.5))
    return pd.concat(frames, ignore_index=True)


def until_the_event(n=1500, seed=0):
    """m is drawn afresh at times 0 and 1, so survival is a product of two means."""
    rng = np.random.default_rng(seed)
    a = rng.integers(0, 2, n)
    m = rng.random((2, n)) < 0.2 + 0.6 * a
    first, second = rng.exponential(1 / np.where(m, 0.2, 0.8))
    time = np.minimum(np.where(first < 1, first, 1 + second), 2)
    frames = [pd.DataFrame({"id": range(n), "week": t, "a": a, "m": 1 * m[t], "time": time})[time > t] for t in (0, 1)]
    return pd.concat(frames, ignore_index=True).assign(y=lambda data: 1 * (data["time"] < 2))


SURVIVAL = {**LONG, "baseline": [], "time": "time"}


def is_near(found, truth):
    return abs(found.estimate - truth) < 3 * found.sd


def test_effects_at_each_visit_are_right_though_people_with_high_outcomes_leave():
    effects = medgraph.mediate(followed(2000, leaving=0.4), **LONG, **FAST)
    for week, through, direct in [(4, 0.4, 0.3), (8, 0.8, 0.45), (12, 1.1, 0.525)]:
        assert is_near(row(effects, "nie", visit=week), through)
        assert is_near(row(effects, "nde", visit=week), direct)
    assert len(effects.computed.parts[0].datasets) == 1
    (plain,) = effects.unadjusted().itertuples()
    assert plain.visit == 12 and plain.estimate < row(effects, "total", visit=12).estimate


def test_each_of_two_mediators_acts_through_its_whole_history():
    data = followed(1500, visits=2)
    data["other"] = data["a"] + np.random.default_rng(1).standard_normal(len(data))
    effects = medgraph.mediate(data, **LONG | {"mediator": ["m", "other"]}, **FAST)
    assert is_near(row(effects, "iie", mediator="m", visit=8), 0.8)
    assert is_near(row(effects, "iie", mediator="other", visit=8), 0)


def test_survival_agrees_with_its_closed_form_and_nothing_is_imputed_after_the_event():
    effects = medgraph.mediate(until_the_event(), **SURVIVAL, horizon=2, **FAST)
    shares, hazards = np.array([[0.8, 0.2], [0.2, 0.8]]), np.array([0.8, 0.2])
    alive, lived = shares @ np.exp(-hazards), shares @ (-np.expm1(-hazards) / hazards)
    for time, risk, mean in [(1, 1 - alive, lived), (2, 1 - alive**2, lived * (1 + alive))]:
        assert is_near(row(effects, "nie", level="risk", visit=time), risk[1] - risk[0])
        assert is_near(row(effects, "nie", level="rmst", visit=time), mean[1] - mean[0])
        curves = effects.curves().query("time == @time").set_index("world")
        np.testing.assert_allclose(curves.loc[["Y(0,0)", "Y(1,1)"], ["estimate", "observed"]].T, [risk] * 2, atol=0.05)
    (estimate,) = effects.computed.parts
    assert estimate.study.incomplete == () and len(estimate.datasets) == 1


def test_a_gap_is_imputed_only_for_those_at_risk():
    data = until_the_event(500)
    data.loc[::15, "m"] = np.nan
    (estimate,) = medgraph.mediate(data, **SURVIVAL, **FAST).computed.parts
    assert len(estimate.datasets) == 20
    for dataset in estimate.datasets:
        assert np.array_equal(np.isnan(dataset.values("m")), estimate.study.values("time") <= 1)


def test_a_survival_record_may_be_repeated_given_once_or_continued():
    data = until_the_event(200)
    is_last = (data["week"] == 1) | (data["time"] <= 1)
    once = data.assign(y=data["y"].where(is_last), time=data["time"].where(is_last))
    continued = data.assign(y=data["y"] * is_last, time=data["time"].where(is_last, 1))
    assert len({build_study(each, SURVIVAL).fingerprint() for each in (data, once, continued)}) == 1


def test_with_one_visit_it_changes_nothing():
    data = linear_trial().assign(id=range(400), week=4)
    one, other = (medgraph.mediate(data, **roles, **FAST).tidy() for roles in (ROLES, LONG))
    pd.testing.assert_frame_equal(one, other, check_exact=True)


@pytest.mark.parametrize("seed", range(3))
def test_the_layout_of_the_long_data_is_nothing(seed):
    data = followed(60, seed, leaving=0.3)
    padded = data.set_index(["id", "week"]).unstack().stack(future_stack=True).reset_index()
    layouts = [
        data.sample(frac=1, random_state=seed),
        padded,
        data.assign(a=data["a"].where(data["week"] == 4), z=data["z"].where(data["week"] == 4)),
        data.assign(week="V" + data["week"].astype(str)),
        data.assign(week=pd.Timestamp("2020-12-25") + pd.to_timedelta(data["week"], "W")),
    ]
    assert {build_study(each, LONG).fingerprint() for each in layouts} == {build_study(data, LONG).fingerprint()}
    named = data.assign(week=data["week"].map({4: "start", 8: "middle", 12: "end"}))
    declared = build_study(named, LONG | {"levels": {"week": ["start", "middle", "end"]}})
    assert declared.fingerprint() == build_study(data, LONG).fingerprint()


@pytest.mark.parametrize(
    ("change", "given", "words"),
    [
        (lambda d: d, {"id": None}, "name the participant"),
        (lambda d: d.assign(week=d["week"].map({4: "start", 8: "middle", 12: "end"})), {}, "Give it with levels"),
        (lambda d: d.assign(week=d["week"].map({4: "Day 7", 8: "Week 2", 12: "Month 1"})), {}, "Give it with levels"),
        (lambda d: d.assign(week=d["week"].clip(upper=8)), {}, "for the second time"),
        (lambda d: d.assign(week=d["week"] + d["id"] / 1000), {}, "planned visit"),
        (lambda d: d.assign(week=d["week"] + d["id"] % 4), {}, "planned visit"),
        (lambda d: d.assign(week=d["week"].where(d.index > 0)), {}, "is empty in 1 row"),
        (lambda d: d.assign(z=d["z"] + d["week"] / 10), {}, "changes between the visits"),
        (lambda d: d, {"terms": {"outcome": ["a", "m"]}}, "one model at each visit"),
    ],
)
def test_refusals(change, given, words):
    with pytest.raises(MedgraphError, match=words):
        medgraph.mediate(change(followed(100)), **LONG | given, **FAST)


def test_a_treatment_that_varies_leaves_the_study_long():
    data = followed(50).assign(a=lambda d: (d["id"] + d["week"] // 4) % 2)
    assert build_study(data, LONG).n == 150


def test_discovery_never_explains_an_outcome_by_a_later_value():
    data, rng = followed(500, 1, leaving=0.2), np.random.default_rng(103)
    noise = rng.standard_normal((3, len(data)))
    data["side"] = data["a"] * data["week"] / 4 + noise[1]
    data["slow"] = data["a"] + noise[2]
    data["y"] += 0.5 * data.groupby("id")["slow"].shift(fill_value=0) + data["a"] * (data["week"] == 12)
    data["echo"] = data.groupby("id")["y"].shift(fill_value=0) + noise[0]
    roles = {name: value for name, value in LONG.items() if name != "mediator"}
    found = medgraph.assess_stability(
        data, **roles, candidates=["m", "echo", "side", "slow"], form="linear", replicates=5, fractions=0.5, n_jobs=1
    ).computed
    assert set(found.discovery.mediators) == {"m", "slow"}
    assert found.frequency("mediator", "m") == 1


def test_a_shift_moves_the_total_by_the_share_who_left():
    data = followed(400, visits=2, leaving=0.5)
    swept = medgraph.assess_missingness(medgraph.mediate(data, **LONG, **FAST), shift=[1]).tidy()
    totals = swept[(swept["effect"] == "total") & (swept["visit"] == 8)]["estimate"].to_numpy()
    treated = data[data["a"] == 1]["week"].value_counts()
    expected = (1 - treated[8] / treated[4]) * data[data["week"] == 8]["y"].std()
    assert totals[1] - totals[0] == pytest.approx(expected, rel=0.1)


def test_measurement_error_is_corrected_at_every_visit():
    data = followed(3000, visits=2, leaving=0.2)
    data["m"] += np.random.default_rng(2).standard_normal(len(data)) * data.groupby("week")["m"].transform("std") / 2
    plain, corrected = (medgraph.mediate(data, **LONG, **FAST, reliability=share) for share in (None, 0.8))
    assert is_near(row(corrected, "nie", visit=8), 0.8)
    assert row(plain, "nie", visit=8).estimate < 0.9 * row(corrected, "nie", visit=8).estimate


def test_the_report_shows_each_visit_and_a_rerun_agrees(tmp_path):
    followed(320, visits=2, leaving=0.2).to_csv(tmp_path / "long.csv", index=False)
    medgraph.analyze(medgraph.read_data(tmp_path / "long.csv"), **LONG, **QUICK | FAST).save(tmp_path / "first")
    page = (tmp_path / "first" / "report.html").read_text("utf-8")
    assert "Effects by visit" in page and "the mean y at week 8" in page_words(tmp_path / "first")
    main(["run", str(tmp_path / "first" / "study.toml"), "--out", str(tmp_path / "second"), "--n-jobs", "1"])
    one, other = (json.loads((tmp_path / name / "results.json").read_bytes()) for name in ("first", "second"))
    assert one["effects"]["effects"] == other["effects"]["effects"]
    assert {effect["visit"] for effect in one["effects"]["effects"]} == {4, 8}
