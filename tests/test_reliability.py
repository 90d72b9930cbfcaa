"""The correction for measurement error, against closed forms, the true scores and the plain evaluator."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import ROLES, linear_trial, page_words, row, rows
from trials import mixed_trial

import medgraph as mg
from medgraph.gformula.evaluation import Rows
from medgraph.gformula.plain import plain_means
from medgraph.gformula.worlds import noises

QUICK = {"draws": 1000, "n_jobs": 1}
LINEAR = {**QUICK, "form": "linear"}


def blurred(data, shares, seed=9):
    rng = np.random.default_rng(seed)
    errors = {
        name: rng.normal(0, data[name].std() * np.sqrt(1 / share - 1), len(data)) for name, share in shares.items()
    }
    return data.assign(**{name: data[name] + error for name, error in errors.items()})


def moment_slopes(data, response, causes, shares):
    """Least squares with the error variances taken off the covariance matrix (Fuller, 1987)."""
    covariance = data.cov()
    errors = np.diag([(1 - shares.get(name, 1)) * covariance.loc[name, name] for name in causes])
    slopes = np.linalg.solve(covariance.loc[causes, causes] - errors, covariance.loc[causes, response])
    return dict(zip(causes, slopes, strict=True))


@pytest.fixture(scope="module")
def binary():
    data = blurred(linear_trial(500).eval("y = (y > 0.5) * 1"), {"m": 0.7})
    return data, mg.mediate(data, **ROLES, **LINEAR), mg.mediate(data, **ROLES, **LINEAR, reliability=0.7)


def test_a_reliability_of_one_is_the_plain_analysis_and_the_total_never_moves(binary):
    data, plain, corrected = binary
    assert mg.mediate(data, **ROLES, **LINEAR, reliability={"M": 1}).tidy().equals(plain.tidy())
    np.testing.assert_allclose(corrected.draws["total"], plain.draws["total"], rtol=1e-9)
    assert row(corrected, "nie").estimate > 1.3 * row(plain, "nie").estimate
    assert corrected.coefficients().equals(plain.coefficients())


def test_the_total_stays_put_with_many_rows_too():
    effects = mg.mediate(linear_trial(2500).eval("y = (y > 0.5) * 1"), **ROLES, **LINEAR, reliability=0.7)
    totals = effects.by_reliability([0.7, 1]).query("effect == 'total' and scale == 'difference'")
    np.testing.assert_allclose(*totals[["estimate", "lower", "upper"]].to_numpy(), rtol=1e-7)


def test_the_range_holds_the_stated_analysis_and_the_plain_one(binary):
    _, plain, corrected = binary
    table = corrected.by_reliability()
    assert sorted(set(table["reliability"])) == [0.5, 0.6, 0.7, 0.8, 0.9, 1]
    for value, effects in ((0.7, corrected), (1, plain)):
        own = table[table["reliability"] == value].drop(columns="reliability").reset_index(drop=True)
        assert own.equals(effects.tidy())
    assert plain.by_reliability(0.7).drop(columns="reliability").equals(corrected.tidy())
    assert json.loads(corrected.to_json())["reliability"]["stated"] == {"m": 0.7}
    assert "corrected for measurement error in m (reliability 0.7)" in corrected.summary()
    assert "reliability" not in plain.summary()


@pytest.mark.parametrize("order", [None, ["m1", "b", "m2"]])
def test_chains_of_mixed_mediators_match_the_method_of_moments(order):
    rng, n = np.random.default_rng(0), 3000
    a, z, noise = rng.integers(0, 2, n), rng.standard_normal(n), rng.standard_normal((4, n))
    before = 0.5 * a + noise[0]
    m1 = 0.8 * a + 0.4 * z + 0.5 * before + noise[1]
    b = (rng.random(n) < 0.3 + 0.4 * a) * 1
    m2 = 0.3 * a + 0.6 * m1 + 0.7 * b + noise[2]
    y = 0.2 * a + 0.5 * m1 + 0.4 * m2 + 0.3 * b + 0.3 * before + noise[3]
    shares = {"m1": 0.7, "m2": 0.85}
    data = blurred(pd.DataFrame({"a": a, "z": z, "l": before, "m1": m1, "b": b, "m2": m2, "y": y}), shares)
    roles = {**ROLES, "mediator": ["m1", "b", "m2"], "confounders": ["l"], "order": order}
    effects = mg.mediate(data, **roles, **LINEAR, reliability=shares)
    outcome = moment_slopes(data, "y", ["a", "z", "l", "m1", "b", "m2"], shares)
    serial = moment_slopes(data, "m2", ["a", "z", "l", "m1", "b"], shares)
    moved = {name: moment_slopes(data, name, ["a", "z"], {})["a"] for name in ("l", "m1", "b", "m2")}
    expected = {name: moved[name] * outcome[name] for name in ("m1", "b", "m2")}
    if order:
        passed_on = {name: moved[name] * serial[name] * outcome["m2"] for name in ("m1", "b")}
        expected = {name: value + passed_on.get(name, -sum(passed_on.values())) for name, value in expected.items()}
    for name, value in expected.items():
        found = row(effects, "sie" if order else "iie", mediator=name)
        assert found.estimate == pytest.approx(value, abs=0.3 * found.sd)
    for found in (row(effects, "nde"), row(effects, "cde")):
        assert found.estimate == pytest.approx(outcome["a"] + outcome["l"] * moved["l"], abs=0.2 * found.sd)


def test_with_an_interaction_each_arm_has_its_own_attenuation():
    rng, n = np.random.default_rng(1), 4000
    a, z = rng.integers(0, 2, n), rng.standard_normal(n)
    m = a + (1 + a) * rng.standard_normal(n)
    data = blurred(pd.DataFrame({"a": a, "z": z, "m": m, "y": (0.5 + a) * m + rng.standard_normal(n)}), {"m": 0.8})
    effects = mg.mediate(data, **ROLES, **QUICK, interaction=True, reliability=0.8, mediator_value=2)
    for effect, truth in {"nie_control": 0.5, "nie_treated": 1.5, "cde": 2}.items():
        assert abs(row(effects, effect).estimate - truth) < 3 * row(effects, effect).sd


@pytest.mark.parametrize("visits", [1, 3])
def test_intervals_hold_the_uncertainty_of_the_correction(visits):
    """The outcome is so exact that most of the spread is the calibration's. A bootstrap of people is the reference."""
    rng, n = np.random.default_rng(2), 400
    a, z = rng.integers(0, 2, n), rng.standard_normal(n)
    m = 2 * a + z + rng.standard_normal(n)
    data = pd.DataFrame({"a": a, "z": z, "m": m, "y": m - 2 * a + 0.1 * rng.standard_normal(n), "who": np.arange(n)})
    repeated = pd.concat([data] * visits)
    effects = mg.mediate(repeated, **ROLES, **QUICK, id="who", terms={"outcome": ["a", "z", "m"]}, reliability=0.8)

    def effects_of(sample):
        covariance = np.cov(sample.T)
        slopes = np.linalg.solve(covariance[:3, :3] - np.diag([0, 0, 0.2 * covariance[2, 2]]), covariance[:3, 3])
        return slopes[2] * np.linalg.solve(covariance[:2, :2], covariance[:2, 2])[0], slopes[0]

    spreads = np.std([effects_of(rng.choice(data.to_numpy()[:, :4], n)) for _ in range(1500)], axis=0)
    assert [row(effects, "nie").sd, row(effects, "nde").sd] == pytest.approx(spreads, rel=0.12)


@pytest.mark.parametrize("lone", [False, True])
def test_the_fast_evaluator_gives_the_plain_ones_corrected_means(lone, binary):
    if lone:
        (estimate,) = binary[2].computed.parts
    else:
        data, roles = mixed_trial(300, 6, np.random.default_rng(0))
        more = {"mediator": ["c0", "c1", "c2", "c3"], "confounders": "c5", "order": [["c0"], ["c1", "c2"], ["c3"]]}
        (estimate,) = mg.mediate(data, **roles, **more, **LINEAR, reliability={"c0": 0.8}).computed.parts
    study, evaluator = estimate.study, estimate.evaluator
    draws = estimate.unpack([posterior.free[::500] for posterior in estimate.posteriors])
    uniforms = np.random.default_rng(2).random((len(evaluator.noises), study.n_rows))
    by_noise = dict(zip(evaluator.noises, uniforms[:, None, None], strict=True))
    if lone:
        grid = (np.arange(300)[:, None, None] + 0.5) / 300
        by_noise = dict.fromkeys(noises(estimate.models, estimate.plan.worlds), grid)
    every_row = Rows({name: study.values(name) for name in study.roles.baseline}, np.zeros(study.n_rows))
    plain = plain_means(estimate.models, draws.parameters, estimate.plan.worlds, study, by_noise, draws.corrections)
    assert draws.corrections
    np.testing.assert_allclose(evaluator.means(draws, every_row, 20, uniforms), plain, atol=3e-4 if lone else 1e-10)


def test_imputed_and_confounded_analyses_stay_corrected():
    data = blurred(linear_trial(400), {"m": 0.7})
    data.loc[::10, "m"] = np.nan
    effects = mg.mediate(data, **ROLES, **LINEAR, reliability=0.7)
    found, plain = row(effects, "nie"), effects.by_reliability(1).query("effect == 'nie'")["estimate"].item()
    assert found.estimate > 1.4 * plain
    for sweep in (mg.assess_sensitivity(effects, delta=0.001), mg.assess_missingness(effects, shift=0)):
        assert rows(sweep, "nie")["estimate"].iloc[-1] == pytest.approx(found.estimate, abs=0.3 * found.sd)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        *(({"reliability": bad}, "above 0 and at most 1") for bad in (0, 70, True, "high", np.nan, {"m": None})),
        ({"reliability": {"mm": 0.7}}, "'mm', which is not a mediator. Did you mean 'm'"),
        ({"reliability": {"m": 0.7, "M": 0.8}}, "twice"),
        ({"reliability": 0.7, "mediator": ["m", "score"]}, "say whose"),
        ({"reliability": 0.7, "mediator": "score"}, "declare it continuous"),
        ({"reliability": 0.1}, "must be above 0.2"),
        ({"reliability": 0.27}, "need a reliability of at least 0.3"),
        ({"reliability": 0.7, "terms": {"outcome": ["a", "log(m)"]}}, "Make the logarithm a column"),
        ({"reliability": 0.7, "terms": {"outcome": ["m"]}}, "needs 'a'"),
    ],
)
def test_refusals(given, message):
    data = linear_trial().eval("m = m + 10").assign(score=np.arange(400) % 5)
    with pytest.raises(mg.MedgraphError, match=message):
        mg.mediate(data, **{**ROLES, **LINEAR, **given})


def test_a_whole_analysis_saves_the_range_and_takes_any_candidate(tmp_path):
    data = blurred(linear_trial(), {"m": 0.7}).assign(other=np.random.default_rng(5).standard_normal(400))
    roles = {"treatment": "a", "outcome": "y", "baseline": ["z"], "candidates": ["m", "other"]}
    result = mg.analyze(data, **roles, **LINEAR, replicates=0, delta=None, reliability={"M": 0.75, "Other": 0.9})
    folder = result.save(tmp_path / "results")
    saved = pd.read_csv(folder / "reliability.csv").query("effect == 'nie'").set_index("reliability")["estimate"]
    assert saved[0.75] == pytest.approx(row(result.effects, "nie").estimate)
    assert saved.is_monotonic_decreasing
    assert {"reliability.svg", "reliability.png"} <= {file.name for file in folder.iterdir()}
    page = (folder / "report.html").read_text("utf-8")
    assert "Measurement error</h3>" in page and "reliability is not used for other" in page_words(folder)
    assert json.loads((folder / "results.json").read_text("utf-8"))["reliability"]["stated"] == {"m": 0.75}


def test_the_sweep_gives_the_same_numbers_on_two_cores(binary):
    data, _, on_one = binary
    on_two = mg.mediate(data, **ROLES, **LINEAR | {"n_jobs": 2}, reliability=0.7)
    pd.testing.assert_frame_equal(on_two.by_reliability([0.6, 0.7, 0.9]), on_one.by_reliability([0.6, 0.7, 0.9]))
