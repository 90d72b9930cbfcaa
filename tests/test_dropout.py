"""Imputation from columns that are in no model, and the shift analysis that rests on it."""

import dropout
import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, ROLES, linear_trial, row, rows, width

import medgraph as mg
from medgraph.cli.main import main
from medgraph.gformula.estimate import run_gformula
from medgraph.gformula.mediation import part_of
from medgraph.missing.imputation import impute
from medgraph.sensitivity.shift_refit import ShiftRefit
from medgraph.study.building import build_study

FAST = {"draws": 1000, "n_jobs": 1}
SEARCH = {"treatment": "a", "outcome": "y", "baseline": ["z"]}


def world(name, n, seed=0):
    draw, lose, _, roles = dropout.WORLDS[name]
    rng = np.random.default_rng(seed)
    complete = draw(rng.integers(0, 2, n), rng)
    return complete, lose(complete, rng), {**ROLES, **roles}


def part(data, roles):
    return part_of(build_study(data, roles | {"mediator": "m"}), ("m",), "y", ())


@pytest.mark.parametrize("name", dropout.WORLDS)
def test_imputations_restore_the_mean_that_dropout_moved(name):
    complete, gappy, roles = world(name, 1500 if name == "visits" else 6000)
    filled = [each.study for each in impute(part(gappy, roles), 4, seed=1, forms={}, with_survival=True)]
    mean = np.mean([each.values("y")[each.arms() == 1].mean() for each in filled])
    truth, seen = (data.loc[data["a"] == 1, "y"].mean() for data in (complete, gappy))
    assert abs(mean - truth) < 0.3 * abs(seen - truth)


def test_a_run_and_mediate_agree_on_a_small_trial_that_lost_half():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": np.arange(100) % 2, "z": rng.normal(23, 8, 100).round()})
    score, is_gone = data["z"].to_numpy(), np.zeros(100, bool)
    for visit, n_leaving in {"m": 3, "second": 17, "third": 14, "y": 14}.items():
        urge = (score - score.mean()) / 8 * (2 * data["a"].to_numpy() - 1) + rng.standard_normal(100)
        is_gone[np.argsort(np.where(is_gone, np.inf, -urge))[:n_leaving]] = True
        score = (2 + 0.8 * score - data["a"].to_numpy() + rng.normal(0, 5, 100)).round()
        data[visit] = np.where(is_gone, np.nan, score)
    roles = {**SEARCH, "candidates": ["m", "second", "third"], "n_jobs": 1}
    run = row(mg.analyze(data, **roles, **QUICK).effects, "total")
    named, dropped = (
        row(mg.mediate(data, **roles, mediator="m", missing=how, draws=1000), "total") for how in ("impute", "drop")
    )
    assert abs(run.estimate - named.estimate) < 0.15 * run.sd and abs(run.estimate - dropped.estimate) > run.sd


def test_a_crossover_imputes_from_the_other_arm():
    rng = np.random.default_rng(0)
    data = linear_trial(600).assign(a=[0, 1] * 300, person=np.arange(600) // 2)
    data["y"] += 3 * rng.standard_normal(300)[data["person"]]
    lost = (data["a"] == 1) & (data["y"].shift() > 1) & (rng.random(600) < 0.7)
    study = part(data.assign(y=data["y"].mask(lost)), {**ROLES, "id": "person"})
    means = [each.study.values("y")[study.arms() == 1].mean() for each in impute(study, 5, seed=1)]
    assert np.mean(means) == pytest.approx(data.loc[data["a"] == 1, "y"].mean(), abs=0.2)  # the observed miss by 1


def test_complete_data_are_untouched_by_auxiliary_columns():
    data = linear_trial().assign(note="free text", extra=lambda frame: frame["y"].mask(frame.index > 50))
    helped = mg.mediate(data, **ROLES, auxiliary=["note", "ex*"], **FAST)
    pd.testing.assert_frame_equal(helped.tidy(), mg.mediate(data, **ROLES, **FAST).tidy(), check_exact=True)
    assert "Auxiliary, and not needed, as nothing is imputed: note and extra." in helped.summary()


def test_auxiliary_is_a_role_and_never_a_node():
    _, data, _ = world("auxiliary", 300)
    data = data.assign(m=data["m"].mask(data.index % 9 == 0), h2=data["h"].where(data["a"] == 1) ** 2)
    for roles in ({"candidates": "all", "auxiliary": "h*"}, {"candidates": "m*", "auxiliary": "all"}):
        found = mg.discover(data, **SEARCH, **roles).computed
        assert found.study.roles.auxiliary == ("h", "h2") and set(found.graph) == {"a", "z", "m", "y"}
    with pytest.raises(mg.MedgraphError, match="Give it one role"):
        mg.discover(data, **SEARCH, candidates=["m", "h"], auxiliary="h")
    coded = data.assign(h=data["h"].mask(data.index < 5, -999))
    with pytest.raises(mg.MedgraphError, match="-999"):
        build_study(coded, {**ROLES, "auxiliary": "h"} | {"mediator": "m"})
    (note,) = build_study(coded, {**ROLES, "candidates": ["m", "h", "gone"]} | {"mediator": "m"}).notes
    assert note.facts["names"] == ["h", "gone"]


def test_the_helpful_are_found_among_many():
    _, data, roles = world("auxiliary", 400)
    noise = pd.DataFrame(np.random.default_rng(1).standard_normal((400, 300))).add_prefix("x")
    chosen = part(pd.concat([data, noise], axis=1), {**roles, "auxiliary": None, "candidates": "all"}).helpers
    assert "h" in chosen and len(chosen) <= 4


def test_a_run_that_nominates_nothing_still_uses_its_candidates(tmp_path):
    complete, data, _ = world("auxiliary", 1500)
    for frame in (complete, data):
        frame["h"] -= frame.groupby("a")["h"].transform("mean")
    result = mg.analyze(data, **SEARCH, candidates="h", auxiliary="m", shift=[1], n_jobs=1, **QUICK)
    assert not result.discovery.mediators and "the imputations draw on h and m." in result.summary()
    truth = row(mg.analyze(complete, **SEARCH, candidates="h", n_jobs=1, **QUICK).effects, "total").estimate
    assert row(result.effects, "total").estimate == pytest.approx(truth, abs=0.07)  # complete cases miss by 0.3
    assert row(result.missingness, "total", shift=0).estimate == row(result.effects, "total").estimate


@pytest.mark.parametrize(
    ("name", "column", "sign"), [("auxiliary", "y", 1), ("auxiliary", "m", 1), ("survival", "y", -1)]
)
def test_shift_zero_is_the_main_analysis_and_the_curve_is_continuous(name, column, sign):
    _, data, roles = world(name, 400)
    effects = mg.mediate(data.assign(m=data["m"].mask(data["y"].isna())), **roles, **FAST)
    sweep = mg.assess_missingness(effects, shift=[1e-6, 1], column=column)
    at = {shift: table.drop(columns="shift").reset_index(drop=True) for shift, table in sweep.tidy().groupby("shift")}
    pd.testing.assert_frame_equal(at[0], effects.tidy(), check_exact=True)
    pd.testing.assert_frame_equal(at[1e-6], at[0], atol=1e-4)
    plain, moved = (at[shift].query("effect == 'total'")["estimate"].iloc[0] for shift in (0, 1))
    assert sign * (moved - plain) > 0.02  # a higher hazard shortens the mean survival


@pytest.mark.parametrize(("name", "helps"), [("auxiliary", True), ("auxiliary-binary", False)])
def test_carried_draws_agree_with_sampling_again(name, helps):
    _, data, roles = world(name, 500)
    effects = mg.mediate(data, **(roles if helps else ROLES), form="linear", draws=2000, n_jobs=1)
    (estimate,) = effects.computed.parts
    refit = ShiftRefit(estimate, "y", [1])
    sampled = run_gformula(estimate.study, estimate.options, refit.datasets(-2.0)).draws
    for key, carried in refit.draws(-2.0).items():
        if key.scale == "difference" and key.effect in ("total", "nie"):
            assert carried.mean() == pytest.approx(sampled[key].mean(), abs=0.3 * carried.std())
            assert carried.std() == pytest.approx(sampled[key].std(), rel=0.12)


def test_a_shift_reaches_only_the_parts_that_hold_the_column():
    data = world("auxiliary", 400)[0]
    data["h"] = data["h"].mask(data.index % 4 == 0)
    effects = mg.mediate(data, **{**ROLES, "mediator": ["m", "h"]}, separately=True, **FAST)
    sweep = mg.assess_missingness(effects, shift=[1])
    assert width(rows(sweep, "nie", mediator="m")).nunique() == 1
    assert rows(sweep, "nie", mediator="h")["estimate"].diff().iloc[-1] > 0.05
    assert set(sweep.tipping_points["mediator"]) == {"h"} and "are left as they are" in sweep.summary()


def test_a_shift_that_cannot_apply_is_told_before_the_effects(tmp_path, monkeypatch, capsys):
    def too_late(*_):
        raise TimeoutError

    monkeypatch.setattr("medgraph.gformula.mediation.run_gformula", too_late)
    data = linear_trial().assign(x=np.where(np.arange(400) % 5, np.sin(np.arange(400)), np.nan))
    for candidates in (["m"], ["m", "x"]):
        with pytest.raises(TimeoutError):
            mg.analyze(data, **SEARCH, candidates=candidates, shift=[1], **QUICK)
        assert capsys.readouterr().err.count("the shift analysis is left out") == 1
    data.to_csv(tmp_path / "a.csv", index=False)
    assert main(["missingness", str(tmp_path / "a.csv"), "--treatment", "a", "--mediator", "m", "--outcome", "y"])
    assert "nothing to shift" in capsys.readouterr().err
