import json

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, ROLES, linear_trial

import medgraph as mg
from medgraph.cli.main import main

SEVERAL = {
    "treatment": "a",
    "outcome": ["y", "ill", "died"],
    "baseline": "z",
    "time": {"died": "days"},
    "form": "linear",
}


@pytest.fixture(scope="module")
def data():
    data, rng = linear_trial(350), np.random.default_rng(1)
    days = rng.exponential(np.exp(-0.5 * data["m"]))
    ill = np.where(data["m"] + rng.logistic(size=350) > 0, "high", "low")
    return data.assign(ill=ill, died=(days < 2) * 1, days=np.minimum(days, 2), noise=rng.standard_normal(350))


def test_a_named_mediator_gets_the_effects_of_mediate_in_a_report_that_repeats(data, tmp_path, capsys):
    data.to_csv(tmp_path / "trial.csv", index=False)
    words = "--treatment a --mediator m --outcome y --baseline z --draws 1000 --delta 0"
    assert main(["run", str(tmp_path / "trial.csv"), *words.split(), "--out", str(tmp_path / "out")]) == 0
    saved, named = (
        pd.read_csv(tmp_path / "out" / "effects.csv"),
        mg.mediate(data, **ROLES, draws=1000).tidy(details=True),
    )
    np.testing.assert_allclose(saved[["estimate", "lower", "upper"]], named[["estimate", "lower", "upper"]])
    assert set(saved["interval"]) == {0.95}
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "Tipping points" in page and "nominat" not in page and "Screening" not in page
    capsys.readouterr()
    assert main(["run", str(tmp_path / "out" / "study.toml"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads((tmp_path / "out" / "results.json").read_text("utf-8"))


def test_each_of_several_outcomes_gets_the_effects_that_it_has_alone(data):
    together = mg.analyze(data, **SEVERAL, mediator="m", event={"ILL": "high"}, horizon=1, **QUICK)
    assert (together.discovery, together.stability, together.mediators) == (None, None, ("m",))
    for outcome, own in {"y": {}, "ill": {"event": "high"}, "died": {"time": "days", "horizon": 1}}.items():
        alone = mg.mediate(data, **{**ROLES, "outcome": outcome}, **own, form="linear", draws=1000).tidy()
        table = together.tidy().query("outcome == @outcome").reset_index(drop=True)
        pd.testing.assert_frame_equal(table, alone)


def test_the_primary_outcome_nominates_and_no_outcome_is_a_candidate(data):
    result = mg.analyze(data, **SEVERAL, event={"ill": "high"}, candidates="all", **QUICK)
    assert list(result.screening["candidate"]) == ["m", "noise"] and result.mediators == ("m",)
    assert list(result.tidy()["outcome"].unique()) == ["y", "ill", "died"] and "primary outcome, y" in result.summary()


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"mediator": "m", "split": 0.5}, "need no discovery, so split"),
        ({"candidates": "m", "separately": True}, "separately is for mediators that you name"),
        ({"mediator": "m", "time": "days"}, "say whose time it is"),
        ({"mediator": "m", "event": {"il": "high"}}, "Did you mean 'ill'"),
        ({"mediator": "m", "outcome": None}, "Name the mediator and the outcome"),
    ],
)
def test_what_has_no_meaning_is_refused(data, given, words):
    with pytest.raises(mg.MedgraphError, match=words):
        mg.analyze(data, **{**SEVERAL, **given})
