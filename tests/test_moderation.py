import numpy as np
import pandas as pd
import pytest
from helpers import ROLES, ROOT, row, rows, width
from scipy.special import expit

import medgraph as mg
from medgraph.cli.main import main
from medgraph.gformula.plain import plain_means
from medgraph.gformula.subgroups import subgroups_of
from medgraph.gformula.worlds import noises
from medgraph.study.building import build_study

FILES = ROOT / "tests" / "files"
FAST = {"draws": 1000, "n_jobs": 1}
LINEAR = {**ROLES, **FAST, "form": "linear"}


def trial(n=600, seed=0, first=(0.8, -0.8), second=(0.5, -0.5), spread=(1, 1)):
    """Each path, and the mediator's SD, in the old and in the young."""
    rng = np.random.default_rng(seed)
    a, young = rng.integers(0, 2, (2, n))
    z = rng.standard_normal(n) + young
    m = np.take(first, young) * a + 0.4 * z + np.take(spread, young) * rng.standard_normal(n)
    y = 0.3 * a + np.take(second, young) * m + 0.3 * z + rng.standard_normal(n)
    return pd.DataFrame({"a": a, "z": z, "age": np.take(["old", "young"], young), "m": m, "y": y})


def assert_near(found, truth):
    assert abs(found.estimate - truth) < 3 * found.sd


@pytest.mark.parametrize(
    ("case", "more", "labels"),
    [
        ("first path", {"at": [0, 2], "terms": {"y": ["a", "w", "a:w", "m", "z"]}}, ["0", "2", "2 - 0", "slope"]),
        ("both paths", {"at": [0, 2]}, ["0", "2", "2 - 0", "slope"]),
        ("two groups", {"moderator": "g"}, ["0", "1", "1 - 0", "1 - 0"]),
    ],
)
def test_agreement_with_lavaan(case, more, labels):
    effects = mg.mediate(pd.read_csv(FILES / "moderation.csv"), **{**LINEAR, "moderator": "w", "draws": 4000, **more})
    answers = pd.read_csv(FILES / "moderation_lavaan.csv").set_index(["case", "name"])
    for name, label in zip(["nie1", "nie2", "gap", "index", "nde1", "nde2"], labels + labels[:2], strict=True):
        found, answer = row(effects, "nde" if name[:3] == "nde" else "nie", subgroup=label), answers.loc[case, name]
        assert abs(found.estimate - answer.estimate) < found.sd / 4
        assert width(found) == pytest.approx(width(answer), rel=0.15)
    assert ("hold no product of w with m" in effects.summary()) == ("terms" in more)


def test_differences_are_taken_draw_by_draw_and_each_subgroup_has_its_own_covariates():
    data = trial(1500, second=(0.5, 0.5), first=(0.8, 0.8))
    data["y"] = 1 * (np.random.default_rng(1).random(len(data)) < expit(data.m + 1.5 * data.z - 3))
    effects = mg.mediate(data, **LINEAR, moderator="age")
    assert list(effects.tidy()["subgroup"].unique()) == ["all", "old", "young", "young - old"]
    for scale, compare in (("difference", np.subtract), ("odds_ratio", np.divide)):
        draws = effects.draws["nie"].xs(scale, level="scale", axis=1).droplevel([0, 1, 2, 3], axis=1)
        np.testing.assert_allclose(draws["young - old"], compare(draws["young"], draws["old"]))
    shares = data["age"].value_counts(normalize=True)
    whole = row(effects, "nie", subgroup="all")
    parts = {level: row(effects, "nie", subgroup=level) for level in shares.index}
    assert sum(shares[level] * parts[level].estimate for level in parts) == pytest.approx(whole.estimate, abs=0.002)
    for level, own in data.groupby("age"):
        eta = 1.9 * own.z.to_numpy()[:, None] - 3 + np.random.default_rng(2).standard_normal(500)
        assert_near(parts[level], (expit(eta + 0.8) - expit(eta)).mean())


def test_a_subgroup_gets_its_own_spread_and_the_plain_g_formula_agrees():
    data = trial(1500, first=(1, 1), spread=(0.5, 2))
    data["y"] = 1 * (np.random.default_rng(1).random(len(data)) < expit(2 * data.m - 2))
    effects = mg.mediate(data, **ROLES, **FAST, moderator="age")
    (estimate,) = effects.computed.parts
    assert "at each level of age" in effects.summary()
    study, noise = estimate.study, np.random.default_rng(2).standard_normal(2000)
    draws = estimate.unpack([posterior.free[:2] for posterior in estimate.posteriors])
    uniforms = (np.arange(200)[:, None, None] + 0.5) / 200
    values = {name: study.values(name) for name in study.roles.baseline}
    people = estimate.population.rows._replace(values=values, dose=np.zeros(study.n_rows))
    points = np.full((len(estimate.evaluator.noises), study.n_rows), 0.8)
    quick = estimate.evaluator.means(draws, people, 80, points)
    if estimate.evaluator.is_simulated:
        uniforms = np.full((1, 1, 1), 0.8)
    for code, (level, spread) in enumerate({"old": 0.5, "young": 2}.items()):
        m = 0.4 * data.z[data.age == level].to_numpy()[:, None] + spread * noise
        assert_near(row(effects, "nie", subgroup=level), (expit(2 * m) - expit(2 * m - 2)).mean())
        own = values["age"] == code
        shares = dict.fromkeys(noises(estimate.models, estimate.plan.worlds), uniforms)
        slow = plain_means(estimate.models, draws.parameters, estimate.plan.worlds, study.rows(own), shares, None, code)
        np.testing.assert_allclose(quick[..., own], slow, atol=0.005)


def test_an_interaction_that_the_data_choose_comes_with_its_product():
    data = trial().assign(y=lambda data: data.y + data.a * data.m)
    terms = mg.mediate(data, **ROLES, **FAST, moderator="age").forms()["terms"].iloc[-1].split(" + ")
    assert {"a:age", "m:age", "a:m", "a:m:age"} <= set(terms)


def test_missing_values_leave_opposite_paths_whole():
    data, rng = trial(800), np.random.default_rng(1)
    data = data.assign(m=data.m.mask(rng.random(800) < 0.4), age=data.age.mask(rng.random(800) < 0.1))
    effects = mg.mediate(data, **LINEAR, moderator="age")
    for level in ("all", "old", "young"):
        assert_near(row(effects, "nie", subgroup=level), 0.4)


def test_error_is_corrected_by_each_subgroups_own_spread():
    """The same error shrinks the slope more where the mediator varies less, which would pass for moderation."""
    data = trial(4000, first=(1, 1), second=(1, 1), spread=(0.8, 2))
    noisy = data.assign(m=data.m + 0.7 * np.random.default_rng(1).standard_normal(len(data)))
    effects = mg.mediate(noisy, **LINEAR, moderator="age", reliability=data.m.var() / noisy.m.var())
    for label, truth in {"all": 1, "old": 1, "young": 1, "young - old": 0}.items():
        assert_near(row(effects, "nie", subgroup=label), truth)


def test_at_makes_a_scale_of_a_number_with_few_values():
    data = trial().assign(score=lambda data: 2 * np.clip(data.z.round(), -1, 2).astype(int))
    effects = mg.mediate(data, **LINEAR, moderator="score", at=[-1, 3])
    declared = mg.mediate(data, **LINEAR, moderator="score", at=[-1, 3], types={"score": "continuous"})
    assert list(rows(effects, "nie")["subgroup"]) == ["all", "-1", "3", "3 - -1", "slope"]
    np.testing.assert_allclose(rows(effects, "nie")["estimate"], rows(declared, "nie")["estimate"], atol=0.01)


def test_a_level_named_all_does_not_clash():
    effects = mg.mediate(trial().replace({"age": {"old": "all"}}), **LINEAR, moderator="age")
    assert list(rows(effects, "nie")["subgroup"]) == ["all", "age = all", "age = young", "age = young - age = all"]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"at": 1}, "name that too"),
        ({"moderator": "age", "at": 1}, "has levels"),
        ({"moderator": "z", "at": [0, 99]}, "at holds 99"),
        ({"moderator": "z", "at": [float("nan")]}, "at holds nan"),
        ({"moderator": "z", "at": "high"}, "at takes 1 to 12 numbers"),
        ({"moderator": "m"}, "both as the moderator and as mediator"),
        ({"moderator": "same"}, "same in every row"),
        ({"moderator": "site"}, "site = west of the arm a = 0 is too small"),
    ],
)
def test_refusals(more, message):
    data = trial().assign(same=1, site=["west"] * 12 + ["east"] * 588)
    with pytest.raises(mg.MedgraphError, match=message):
        mg.mediate(data, **LINEAR, **more)


@pytest.mark.parametrize("form", ["linear", "adaptive"])
def test_discovery_finds_paths_that_cancel(form):
    data = trial().assign(idle=np.random.default_rng(5).standard_normal(600), z=lambda data: data.z - data.z.mean())
    roles = {"treatment": "a", "outcome": "y", "candidates": ["m", "idle"], "baseline": ["z", "age"], "form": form}
    assert mg.discover(data, **roles).mediators == ()
    assert mg.discover(data, **roles, moderator="age").mediators == ("m",)


def test_the_tipping_point_is_that_of_the_subgroups_paths():
    """The pooled paths are zero. Each subgroup's effect vanishes at the correlation of its own residuals."""
    data, correlations = trial(2000), []
    for _, own in data.groupby("age"):
        known, both = np.column_stack([np.ones(len(own)), own.a, own.z]), own[["m", "y"]].to_numpy()
        correlations.append(abs(np.corrcoef((both - known @ np.linalg.lstsq(known, both)[0]).T)[0, 1]))
    effects = mg.mediate(data, **LINEAR, moderator="age")
    rho = mg.assess_sensitivity(effects, delta=[0]).tipping_points["rho"].item()
    assert abs(rho) == pytest.approx(np.mean(correlations), abs=0.02)


def test_the_command_reports_and_a_rerun_repeats_it(tmp_path):
    trial(300).to_csv(tmp_path / "trial.csv", index=False)
    roles = "--treatment a --mediator m --outcome y --moderator z --at -1 1 --form linear --delta 0 --draws 1000"
    first, second = tmp_path / "first", tmp_path / "second"
    assert not main(["run", str(tmp_path / "trial.csv"), *roles.split(), "--n-jobs", "1", "--out", str(first)])
    assert "index of moderated mediation" in (first / "report.html").read_text()
    assert (first / "subgroups.svg").exists()
    assert not main(["run", str(first / "study.toml"), "--n-jobs", "1", "--out", str(second)])
    assert (first / "effects.csv").read_bytes() == (second / "effects.csv").read_bytes()


@pytest.mark.parametrize("seed", range(6))
def test_default_values_lie_in_the_data_and_are_what_their_labels_say(seed):
    """In any units, and where most people share one value."""
    rng = np.random.default_rng(seed)
    values = (rng.lognormal(size=200) * (rng.random(200) < (0.1, 1)[seed % 2]) - seed) * 10.0 ** (2 * seed - 5)
    given = {**ROLES, "moderator": "w", "types": {"w": "continuous"}, "missing_codes": {"w": []}}
    subgroups = subgroups_of(build_study(trial(200).assign(w=values), given), None)
    assert subgroups.comparisons["slope"].step > 0
    for label, value in subgroups.values.items():
        assert values.min() <= value <= values.max()
        assert float(label) == pytest.approx(value, rel=1e-11)
