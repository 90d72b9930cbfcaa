import json
import tomllib

import numpy as np
import pandas as pd
import pytest
from helpers import HIV_ROLES, QUICK, linear_trial, row, rows, width
from trials import SCREENING_ROLES, family_trial, screening_trial

import medgraph as mg
from medgraph.cli.main import main


def test_the_hiv_trial(hiv):
    result = mg.analyze(hiv, **HIV_ROLES, seed=1)
    assert (result.discovery.mediators, result.discovery.outcomes) == (("SSC-W",), ("SSC-F",))
    assert list(result.effects.tidy().columns) == [
        "effect",
        "mediator",
        "outcome",
        "contrast",
        "level",
        "scale",
        "estimate",
        "lower",
        "upper",
    ]
    assert row(result.effects, "nie_control", level=0).estimate == pytest.approx(0.0634, abs=0.003)
    assert sorted(set(result.sensitivity.tidy()["delta"])) == [0, 0.5, 1]
    assert result.stability.replicates[0.5] == 500
    assert result.screening.set_index("candidate").loc["SSC-W", "stability"] == pytest.approx(0.6, abs=0.07)
    assert "depends on the model space and the criterion" in result.summary()
    fit, search = result.discovery.search.model, result.discovery.search
    for each in (
        result,
        result.discovery,
        result.stability,
        result.effects,
        result.sensitivity,
        search,
        fit,
        fit.compare(fit),
    ):
        assert len(each.tidy()) and "<table" in each._repr_html_() and json.loads(each.to_json())
        assert each.plot()._repr_png_().startswith(b"\x89PNG")
        with pytest.raises(AttributeError):
            each.anything = 1


def test_selection_widens_intervals_and_linked_candidates_stay_in_the_model():
    data = screening_trial(1000, np.random.default_rng(0))
    result = mg.analyze(data, **SCREENING_ROLES, replicates=0, delta=None)
    named = mg.mediate(data, **SCREENING_ROLES, mediator=["m1", "m2"], confounders=["prognostic"])
    assert result.effects.level == pytest.approx(1 - 0.05 * 2 / 8)
    pd.testing.assert_series_equal(result.tidy()["estimate"], named.tidy()["estimate"])
    np.testing.assert_allclose(width(rows(result.effects, "iie")) / width(rows(named, "iie")), 2.498 / 1.96, rtol=0.06)
    assert width(row(result.effects, "total")) == width(row(named, "total"))


def test_with_no_mediator_the_total_effect_and_the_detectable_effect_are_shown():
    result = mg.analyze(
        linear_trial(through=0),
        treatment="a",
        outcome="y",
        candidates=["m"],
        baseline="z",
        interaction=True,
        replicates=20,
    )
    assert result.tidy()["effect"].tolist() == ["total"] and result.sensitivity is None
    assert row(result.effects, "total").estimate == pytest.approx(0.4, abs=0.2)
    for words in ("No mediator is nominated", "80% power", "in the mean y", "not evidence of absence"):
        assert words in result.summary()


def test_with_no_outcome_either_there_are_no_effects(tmp_path):
    result = mg.analyze(
        pd.DataFrame(np.random.default_rng(1).integers(0, 2, (200, 3)), columns=list("abc")),
        treatment="a",
        criterion="bic",
    )
    assert result.effects is None and result.tidy().empty and "isolated" in result.summary()
    assert (result.save(tmp_path / "out") / "report.html").exists()


def test_every_outcome_beyond_the_mediator_is_estimated():
    data = linear_trial(1000, direct=0)
    result = mg.analyze(
        data.assign(w=data["m"] + np.random.default_rng(4).standard_normal(1000)), treatment="a", baseline="z", **QUICK
    )
    assert rows(result.effects, "nie").set_index("outcome")["estimate"].to_dict() == pytest.approx(
        {"w": 0.6, "y": 0.3}, abs=0.12
    )


def test_a_survival_trial_with_missing_values_visits_and_a_shift(tmp_path):
    rng = np.random.default_rng(0)
    data, roles = family_trial("binary", "survival", 700, rng)
    data = data.assign(
        m=data["m"].mask(rng.random(700) < 0.1),
        t=data["t"].mask(rng.random(700) < 0.05),
        person=2 * (np.arange(700) // 4) + data["a"],
    )
    result = mg.analyze(
        data, candidates=roles.pop("mediator"), **roles, id="person", replicates=10, delta=[0.5], shift=[1], draws=1000
    )
    assert result.discovery.mediators == ("m",) and result.missingness.column == "y"
    assert row(result.effects, "nie", level="rmst").upper < 0 < row(result.effects, "nie", level="risk").lower
    assert "missing not at random" in (result.save(tmp_path / "out") / "report.html").read_text("utf-8")


def test_a_candidate_declared_after_the_mediator_does_not_block_its_path():
    """a -> m -> l -> y, with paths 0.7, 0.3 and 1."""
    estimates, n_prognostic = [], 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame({"a": rng.integers(0, 2, 400)})
        for cause, name, slope in (("a", "m", 0.7), ("m", "l", 0.3), ("l", "y", 1)):
            data[name] = slope * data[cause] + rng.standard_normal(400)
        result = mg.analyze(data, treatment="a", outcome="y", order=["m", "l"], **QUICK)
        estimates.append(row(result.effects, "nie").estimate)
        if result.screening.set_index("candidate").loc["l", "verdict"] == "prognostic only":
            n_prognostic += 1
            assert "declared later than every mediator: l" in result.summary()
    assert n_prognostic >= 4
    assert min(estimates) > 0.08 and np.mean(estimates) == pytest.approx(0.21, abs=0.06)


def test_the_options_of_every_stage_are_passed_on_and_stored(tmp_path, capsys):
    data = linear_trial(250).assign(noise=np.random.default_rng(5).standard_normal(250))
    data.assign(m=data["m"].mask(data.index < 20), y=data["y"].mask(data.index > 230)).to_csv(
        tmp_path / "a.csv", index=False
    )
    chosen = {"prior": "uniform", "center": {"m": 0.2, "noise": 0.1}, "column": "m", "arm": "all", "feedback": False}
    result = mg.analyze(
        mg.read_data(tmp_path / "a.csv"), treatment="a", outcome="y", candidates=["m", "noise"], **chosen,
        **QUICK | {"delta": 0.5, "shift": 1},
    )  # fmt: skip
    sensitivity = mg.assess_sensitivity(result.effects, delta=0.5, prior="uniform", center={"m": 0.2})
    assert result.sensitivity.to_dict() == sensitivity.to_dict()
    assert (result.missingness.column, result.missingness.to_dict()["where"]) == ("m", "in every arm")
    study = result.save(tmp_path / "out") / "study.toml"
    assert chosen.items() <= tomllib.loads(study.read_text("utf-8"))["analysis"].items()
    assert main(["run", str(study), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads(result.to_json())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sampler": "cmdstan"}, "needs CmdStan"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"prior": "flat"}, "prior cannot be"),
        ({"feedback": "no"}, "True or False"),
        ({"center": {"outcom": 1}}, "Did you mean 'outcome'"),
        ({"column": "y"}, "give shift"),
        ({"shift": 1, "column": "y"}, "nothing to shift"),
        ({"shift": 1, "arm": 7}, "not a level"),
    ],
)
def test_a_late_stages_mistake_is_refused_before_discovery(options, words, monkeypatch, tmp_path):
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "nowhere"))
    monkeypatch.setattr("medgraph.pipeline.select_graph", lambda *_: pytest.fail("discovery began"))
    with pytest.raises(mg.MedgraphError, match=words):
        mg.analyze(linear_trial(50), treatment="a", outcome="y", candidates="m", **options)


def test_order_may_put_a_confounder_after_a_mediator():
    """All of the treatment's effect runs a -> m -> l -> y, and is 0.8 x 0.7 x 0.9."""
    rng = np.random.default_rng(0)
    a, noise = rng.integers(0, 2, 4000), rng.standard_normal((3, 4000))
    data = pd.DataFrame({"a": a, "m": 0.8 * a + noise[0]})
    data["l"] = 0.7 * data["m"] + noise[1]
    data["y"] = 0.9 * data["l"] + noise[2]
    roles = {"treatment": "a", "outcome": "y", "confounders": "l", "order": ["m", "l"], "form": "linear"}
    effects = mg.mediate(data, **roles, mediator="m", draws=1000)
    assert (row(effects, "nie").estimate, row(effects, "nde").estimate) == pytest.approx((0.504, 0), abs=0.08)
    result = mg.analyze(data.eval("y = y + 0.5 * m"), **roles, **QUICK)
    assert result.effects.forms()["model"].tolist() == ["m", "l", "y"]
    assert row(result.effects, "nie").estimate == pytest.approx(0.904, abs=0.1)
