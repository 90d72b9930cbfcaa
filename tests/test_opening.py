"""The opening says what the simulated truth is, and the verdict follows its rule."""

import json
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import QUICK, ROLES, linear_trial, row
from hypothesis import given, settings
from hypothesis import strategies as st

import medgraph as mg
from medgraph.report import opening
from medgraph.report.effect_phrases import Quantity, change
from medgraph.report.methods_text import methods_section
from medgraph.report.names import CLOSE, OPEN, plain
from medgraph.report.references import references, texts_of
from medgraph.report.verdict import verdict

TRIAL = {**ROLES, **QUICK, "randomized": True, "form": "linear", "n_jobs": 1}
LABELS = {"y": "Pain score", "m": "Hours of sleep"}


def abstract(result):
    return plain(" ".join(opening.abstract(result.computed)))


@pytest.fixture(scope="module")
def lowered():
    data = linear_trial(800, through=-0.8, direct=-0.4).assign(a=lambda data: np.where(data.a, "therapy", "placebo"))
    return mg.analyze(data, **TRIAL | {"delta": [0]}, labels=LABELS)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.floats(-50, 50), st.floats(0.01, 20), st.floats(0.01, 20))
def test_a_change_reads_back_as_its_numbers(estimate, below, above):
    effect = SimpleNamespace(estimate=estimate, lower=estimate - below, upper=estimate + above, interval=0.95)
    words = change(effect, Quantity("y", " points"))
    value, one, other = map(float, re.findall(r"\d+(?:\.\d+)?", words.replace("95%", "")))
    sign = 1 if words.startswith("a rise") else -1
    ends = [-one, other] if "from a fall" in words else sorted([sign * one, sign * other])
    assert [sign * value, *ends] == pytest.approx([estimate, effect.lower, effect.upper], abs=0.03 * (below + above))


def test_the_abstract_gives_direction_size_and_share(lowered):
    words, total = abstract(lowered), row(lowered.effects, "total")
    assert (
        f"Compared with placebo, therapy lowers the mean Pain score by {-total.estimate:.2f} points "
        f"(95% interval {-total.upper:.2f} to {-total.lower:.2f})." in words
    )
    assert "Hours of sleep is higher with therapy" in words
    assert int(re.search(r"about (\d+)%", words)[1]) == pytest.approx(100 * 0.48 / 0.88, abs=12)


def test_the_terminal_and_the_json_have_the_same_words_and_no_marks(lowered):
    record, summary = lowered.to_dict(), lowered.summary()
    assert all(text in summary for text in [record["title"], *record["abstract"], record["verdict"]["sentence"]])
    assert record["mediators"] == ["m"]
    for result in (lowered, lowered.effects, lowered.sensitivity):
        assert not {OPEN, CLOSE} & set(result.summary() + json.dumps(result.to_dict(), ensure_ascii=False))


def test_any_failed_check_makes_the_verdict_tentative(lowered):
    stages = lowered.computed
    assert verdict(stages).sentence.startswith("Supported, but not proven")
    for changes, why in (
        ({"sensitivity": None}, "were not assessed"),
        ({"arguments": {**stages.arguments, "randomized": False}}, "not known to be randomised"),
    ):
        sentence = verdict(replace(stages, **changes)).sentence
        assert sentence.startswith("Tentative") and why in sentence


def test_effects_that_cancel_get_no_share_and_no_direction():
    result = mg.analyze(linear_trial(800, through=0.8, direct=-0.48), **TRIAL)
    words = abstract(result)
    assert "has no clear effect on the mean y" in words and "work in opposite directions" in words
    assert not re.search("lowers|raises|changes|of the total", words)
    assert "the total effect may be zero" in verdict(result.computed).sentence


def test_a_cohort_is_worded_as_association_and_risks_in_percentage_points():
    data = linear_trial(600, through=0, direct=1).assign(y=lambda data: 1 * (data.y > 0.5))
    result = mg.analyze(data, **TRIAL | {"randomized": False})
    words = abstract(result)
    assert f"associated with a rise of {100 * row(result.effects, 'total').estimate:.1f} percentage points" in words
    assert "If the link is causal" in words and "raises" not in words and "of the total" not in words
    assert verdict(result.computed).sentence.startswith("Inconclusive")


def test_candidates_that_were_never_tested_are_named():
    data = linear_trial().assign(flat=1, later=np.arange(400) % 7)
    result = mg.analyze(data, **TRIAL | {"mediator": None}, candidates=["m", "flat", "later"], exclude=["later"])
    assert "never tested: flat." in abstract(result) and "never tested: later." in abstract(result)
    assert "the choice of mediators is unchecked" in verdict(result.computed).sentence


def test_every_citation_has_its_reference_and_no_other_is_listed(lowered):
    text, works = " ".join(texts_of(methods_section(lowered.computed))), references(lowered.computed)
    cited = re.findall(r", ((?:19|20)\d\d)[;)]", text)
    assert sorted(cited) == sorted(re.search(r" ((?:19|20)\d\d)[;.]", work)[1] for work in works)
    assert any("Imai" in work for work in works) and not any("Stability" in work for work in works)
    assert "slopes had normal priors with mean 0 and SD 2.5" in text


def test_a_unit_in_the_label_is_used_and_a_scale_name_is_not():
    def words(label):
        result = mg.analyze(linear_trial(), **ROLES, **QUICK, randomized=True, labels={"y": label})
        return abstract(result)

    assert re.search(r"by [\d.]+ mmHg \(95%", words("Pressure (mmHg)"))
    assert re.search(r"by [\d.]+ points \(95%", words("Depression (BDI)"))


def test_a_risk_difference_comes_with_both_risks():
    data = linear_trial(2000).assign(y=lambda data: 1 * (data["y"] > 1))
    words = abstract(mg.analyze(data, **TRIAL))
    risks = [float(risk) for risk in re.findall(r"([\d.]+)% with", words)]
    assert risks == pytest.approx(list(100 * data.groupby("a")["y"].mean()), abs=2)


@pytest.mark.parametrize(
    ("arms", "is_guessed"),
    [((0, 1), False), ((1, 2), True), (("placebo", "drug"), False), (("leaflet", "texts"), True)],
)
def test_the_summary_says_when_the_control_was_guessed(arms, is_guessed):
    data = linear_trial(100).assign(a=lambda data: np.array(arms)[data["a"]])
    assert ("Nothing says which arm is the control" in mg.analyze(data, **TRIAL).summary()) == is_guessed
