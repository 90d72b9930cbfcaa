import json

import numpy as np
import pandas as pd
import pytest
from helpers import HIV_ROLES, QUICK, linear_trial, row, rows, width
from trials import SCREENING_ROLES, family_trial, screening_trial

import medgraph as mg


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


def test_with_no_mediator_the_total_effect_and_the_nearest_misses_are_shown():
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
    for words in ("No mediator is nominated", "Nearest miss: m", "changes the mean y", "not evidence of absence"):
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
    assert result.discovery.mediators == ("m",) and result.missingness.column == "m"
    assert row(result.effects, "nie", level="rmst").upper < 0 < row(result.effects, "nie", level="risk").lower
    assert "missing not at random" in (result.save(tmp_path / "out") / "report.html").read_text("utf-8")
