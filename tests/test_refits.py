import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import ROLES, linear_trial, row, rows, width
from scipy.special import expit
from trials import family_trial

import medgraph as mg
from medgraph.posterior.laplace import Approximation, curvature_by_gradients, find_mode, nearby_mode
from medgraph.posterior.sampling import dataset_of_draws
from medgraph.sensitivity import hidden_confounder
from medgraph.sensitivity.hidden_confounder import Confounded, refit_of_draws
from medgraph.sensitivity.mixture_curvature import MixtureCurvature
from medgraph.sensitivity.randomised_total import with_plain_total
from medgraph.sensitivity.refit_checks import ModeCheck, curvature_holds, refit_with
from medgraph.sensitivity.refit_search import predicted_modes

NUMBERS = ["estimate", "lower", "upper"]
SIMPLE = {"treatment": "a", "mediator": "m", "outcome": "y", "draws": 1000, "n_jobs": 1}


@pytest.fixture(autouse=True)
def fewer_refits(monkeypatch):
    monkeypatch.setattr(hidden_confounder, "REFITS", 128)


@pytest.fixture(scope="module")
def strong_data():
    rng, n = np.random.default_rng(0), 400
    a = rng.integers(0, 2, n)
    m = 2 * a + rng.standard_normal(n)
    return pd.DataFrame({"a": a, "m": m / m.std(), "y": 0.3 * a + 2 * m + rng.standard_normal(n)})


@pytest.fixture(scope="module")
def strong(strong_data):
    return mg.mediate(strong_data, **SIMPLE, form="linear")


def test_a_strong_mediator_leaves_a_randomised_total_alone(strong):
    sensitivity = mg.assess_sensitivity(strong, delta=[0, 0.5, 2], randomized=True)
    total, nie, nde = (rows(sensitivity, effect) for effect in ("total", "nie", "nde"))
    assert (total[NUMBERS].to_numpy() == rows(strong, "total")[NUMBERS].to_numpy()).all()
    assert width(nie).iloc[-1] > 2 * width(nie).iloc[0]
    assert nie["estimate"].to_numpy() + nde["estimate"].to_numpy() == pytest.approx(total["estimate"], rel=0.02)
    failed = sensitivity.computed.failed
    assert 0 == failed[0] < failed[0.5] < failed[2] < 0.6


@pytest.mark.parametrize("is_paired", [True, False])
@pytest.mark.parametrize("outcome", ["ordinal", "survival"])
def test_the_parts_add_up_to_the_plain_total_on_every_scale(outcome, is_paired):
    data, roles = family_trial("continuous", outcome, 300, np.random.default_rng(1))
    (estimate,) = mg.mediate(data, **roles, draws=1000, n_jobs=1, form="linear").computed.parts
    refitted = Confounded(estimate).without_feedback(np.zeros(4), np.array([1.0, 0, 1, 1]), False, 0).draws
    held = with_plain_total(refitted, estimate.draws, is_paired)
    assert list(held) == list(refitted)
    for key in (key for key in held if key.effect == "total"):
        scaled = np.array if key.scale == "difference" else np.log
        part = {own.effect: scaled(held[own]) for own in held if own._replace(effect="total") == key}
        assert np.array_equal(np.sort(held[key]), np.sort(estimate.draws[key]))
        assert np.corrcoef(held[key], refitted[key])[0, 1] > 0.9
        assert np.array_equal(part["nie"], scaled(refitted[key._replace(effect="nie")]))
        four_way = ("cde", "interaction_reference", "interaction_mediated", "nie_control")
        for names in (("nie", "nde"), ("nie_control", "nde_treated"), ("nie_treated", "nde_control"), four_way):
            np.testing.assert_allclose(sum(part[name] for name in names), part["total"], atol=1e-10)
        if key.scale == "difference":
            np.testing.assert_allclose(part["proportion_mediated"] * part["total"], part["nie"], atol=1e-10)


def test_randomised_parts_follow_the_omitted_variable_formula(strong, strong_data):
    first, second = smf.ols("m ~ a", strong_data).fit(), smf.ols("y ~ a + m", strong_data).fit()
    bias = first.params["a"] * 0.5 * 0.4 * strong_data["y"].std() / 4 / first.scale
    moved = mg.assess_sensitivity(strong, delta=0, center={"mediator": 0.5, "outcome": 0.4}, randomized=True)
    indirect = first.params["a"] * second.params["m"]
    assert row(moved, "nie").estimate == pytest.approx(indirect - bias, abs=0.1 * bias)
    assert row(moved, "nde").estimate == pytest.approx(second.params["a"] + bias, abs=0.1 * bias)


def test_randomised_parts_recover_the_truth_of_a_binary_outcome():
    rng, n = np.random.default_rng(3), 4000
    a, u, noise = rng.integers(0, 2, n), rng.integers(0, 2, n), rng.standard_normal(n)
    m = [arm + 2 * u + noise for arm in (0, 1)]
    risk = np.array([[expit(0.4 * arm + 0.2 * own + 2 * u - 1.6) for own in m] for arm in (0, 1)])
    data = pd.DataFrame({"a": a, "m": np.where(a, m[1], m[0]), "y": 1 * (rng.random(n) < risk[a, a, np.arange(n)])})
    plain = mg.mediate(data, **SIMPLE, form="linear")
    moved = mg.assess_sensitivity(
        plain, delta=0, center={"mediator": 2 / data["m"].std(), "outcome": 2}, randomized=True
    )
    truth = {"nie_treated": np.mean(risk[1, 1] - risk[1, 0]), "nde_control": np.mean(risk[1, 0] - risk[0, 0])}
    for effect, value in truth.items():
        assert abs(row(plain, effect).estimate - value) > 3 * row(plain, effect).sd
        assert abs(row(moved, effect).estimate - value) < 2 * row(moved, effect).sd


def test_the_miss_is_the_gap_between_the_refits_means_and_the_datas(strong, strong_data):
    """With a coefficient on the mediator alone, the outcome's means pass on the mediator's gap."""
    (estimate,) = strong.computed.parts
    confounded, bias = Confounded(estimate), np.array([1.0, 0, 2.5, 0])
    (mode, root), size = confounded.plain[0], len(confounded.plain[0].mode)
    with confounded.mixtures[0].given(bias) as density:
        shift = nearby_mode(density, Approximation(np.zeros(size), np.eye(size)), 1e-3)
        miss = ModeCheck(estimate.study, 0).miss(bias, density.at(shift).bias_score)
    draw, people = estimate.unpack(*confounded.with_bias((mode + root @ shift)[None], bias[None])), estimate.population
    shares = people.weights(0) / people.weights(0).sum()
    means = estimate.evaluator.means(draw, people.rows, 20, np.empty((0, 0)), shares)
    natural = {
        w.arm: mean[0, 0] for w, mean in zip(estimate.plan.worlds, means, strict=True) if w.mediator_arms == (w.arm,)
    }
    gaps = strong_data["a"].map(natural) - strong_data.groupby("a")["y"].transform("mean")
    slope = smf.ols("y ~ a + m", strong_data).fit().params["m"]
    assert miss > 0.3
    assert miss == pytest.approx(np.sqrt(np.mean(gaps**2)) / slope, rel=0.05)


def test_a_saddle_and_a_curvature_that_does_not_hold_are_noticed():
    def quadratic(*bends):
        return lambda point: (-0.5 * point @ (bends * point), -(bends * point))

    def flat_topped(point):
        return -np.sum(0.005 * point**2 + point**4), -(0.01 * point + 4 * point**3)

    origin = np.zeros(2)
    assert refit_with(curvature_by_gradients(quadratic(1, -0.1), origin), origin) is None
    for density, holds in ((quadratic(1, 0.01), True), (flat_topped, False)):
        refit = refit_with(curvature_by_gradients(density, origin), origin)
        assert curvature_holds(density, origin, refit.wide_axis) == holds
    assert not curvature_holds(quadratic(1, 1), origin, refit_with(np.diag([1, 1 / 25]), origin).wide_axis)


@pytest.mark.parametrize("wild", [np.nan, 30.0])
def test_a_search_that_goes_astray_is_never_pooled(wild, monkeypatch):
    effects = mg.mediate(linear_trial(300), **ROLES, draws=1000, n_jobs=1)
    sound = mg.assess_sensitivity(effects, delta=0.2)

    def astray(density, *search):
        return nearby_mode(density, *search) + (wild if density.bias[0] > 0.3 else 0)

    monkeypatch.setattr(hidden_confounder, "nearby_mode", astray)
    patched = mg.assess_sensitivity(effects, delta=0.2)
    assert sound.computed.failed == {0.2: 0}
    assert patched.computed.failed[0.2] == pytest.approx(0.25, abs=0.02)  # the prior's share above 0.3
    assert row(patched, "total").sd == pytest.approx(row(sound, "total").sd, rel=0.1)


def test_an_impossible_confounder_gives_no_number(strong):
    sensitivity = mg.assess_sensitivity(strong, delta=[0, 0.01], center={"intercept": 1, "mediator": 6, "outcome": 6})
    assert sensitivity.computed.failed == {0: 1, 0.01: 1}
    assert len(sensitivity.tidy()) == 2 * len(strong.tidy())
    assert sensitivity.tidy()[NUMBERS].isna().all(axis=None)
    assert json.dumps(sensitivity.to_dict(), allow_nan=False)


def test_a_path_stops_at_its_first_failed_refit(strong):
    strengths = np.arange(0, 6, 0.25)
    path = list(Confounded(strong.computed.parts[0]).along(np.array([0, 0, 1.0, 1]), strengths))
    assert 0.75 <= strengths[len(path) - 1] < 2


@pytest.mark.parametrize("seed", range(20))
def test_failed_refits_draws_are_shared_evenly_within_their_data_set(seed):
    rng = np.random.default_rng(seed)
    n_datasets = rng.choice([1, 5, 20])
    owner, is_sound = dataset_of_draws(2000, n_datasets), rng.random(64) < rng.uniform(0.2, 1)
    chosen = refit_of_draws(owner, is_sound)
    assert is_sound[chosen].all()
    for dataset in range(n_datasets):
        if is_sound[dataset::n_datasets].any():
            refits, counts = np.unique(chosen[owner == dataset], return_counts=True)
            assert (refits % n_datasets == dataset).all()
            assert len(refits) == is_sound[dataset::n_datasets].sum()
            assert np.ptp(counts) <= 2


@pytest.mark.parametrize(
    ("mediator", "outcome"),
    [("continuous", "survival"), ("binary", "ordinal"), ("nominal", "continuous"), ("count", "binary")],
)
def test_the_curvature_by_matrix_products_is_that_by_gradients(mediator, outcome):
    data, roles = family_trial(mediator, outcome, 500, np.random.default_rng(0))
    if outcome == "continuous":
        data = data.assign(y=(data["y"] * 2).round().clip(-2, None).mask(data.index % 9 == 0))
    confounded = Confounded(mg.mediate(data, **roles, draws=1000, n_jobs=1).computed.parts[0])
    curvature = MixtureCurvature(confounded.models, confounded.priors, confounded.estimate.datasets[0])
    with confounded.mixtures[0].given(np.array([0.4, -0.7, 1.3, 1.1])) as density:
        mode = nearby_mode(density, confounded._standard.normal, 1e-3)
        np.testing.assert_allclose(mode, find_mode(density, confounded._standard.normal, 1e-4), atol=0.01)
        both = curvature(density, mode), curvature_by_gradients(density, mode)
    roots = [refit_with(each, mode).normal.root for each in both]
    assert np.linalg.norm(roots[1] - np.eye(len(mode)), 2) > 0.08
    assert np.linalg.norm(np.linalg.solve(*roots) - np.eye(len(mode)), 2) < 0.02


def test_a_sample_of_rows_gives_the_refit_despite_a_rare_level_and_rare_events(monkeypatch):
    monkeypatch.setattr("medgraph.sensitivity.mixture.FEWEST_SAMPLED", 1000)
    rng, n = np.random.default_rng(0), 5000
    a, site = rng.integers(0, 2, n), np.where(np.arange(n) < 8, "rare", rng.choice(["north", "south"], n))
    m = a + rng.standard_normal(n)
    data = pd.DataFrame({"a": a, "site": site, "m": m, "y": 1 * (rng.random(n) < expit(m - 4.5))})
    data.loc[:1, "y"] = 1
    confounded = Confounded(mg.mediate(data, **SIMPLE, baseline="site", form="linear").computed.parts[0])
    sampled = confounded.mixtures[0].sampled_curvature
    with confounded.mixtures[0].given(np.array([0.4, -0.7, 1.3, 1.1])) as density:
        mode = nearby_mode(density, confounded._standard.normal, 1e-3)
        both = sampled(density.bias, mode), curvature_by_gradients(density, mode)
    roots, identity = [refit_with(each, mode).normal.root for each in both], np.eye(len(mode))
    assert np.linalg.norm(np.linalg.solve(*roots) - identity, 2) < 0.2 * np.linalg.norm(roots[1] - identity, 2)
    np.testing.assert_allclose(sampled(np.zeros(4), 0 * mode), identity, atol=1e-12)
    with confounded.mixtures[0].given(density.bias) as density:
        check, start = ModeCheck(confounded.estimate.study, 0.25), confounded._standard.normal
        found = hidden_confounder._mode_by_sample(density, confounded.mixtures[0], start, 0.05, check)
    assert np.linalg.norm(mode) > 10
    assert np.linalg.norm(found - mode) < 0.3


def test_predicted_modes_lie_far_nearer_than_the_plain_one(strong):
    confounded, biases = Confounded(strong.computed.parts[0]), np.random.default_rng(0).normal(0, 0.25, (96, 4))
    refits = confounded._refits(biases)
    biases, modes = biases[list(map(bool, refits))], np.array([refit.normal.mode for refit in refits if refit])
    errors = predicted_modes(biases[:64], modes[:64], biases[64:]) - modes[64:]
    assert np.median(np.linalg.norm(errors, axis=1) / np.linalg.norm(modes[64:], axis=1)) < 0.1


def test_giving_up_a_hopeless_search_leaves_out_the_same_refits(strong, monkeypatch):
    confounded, biases = Confounded(strong.computed.parts[0]), np.random.default_rng(0).normal(0, 1.4, (200, 4))
    quick = np.array([refit is None for refit in confounded._refits(biases)])
    monkeypatch.setattr(ModeCheck, "is_hopeless", lambda *_: False)
    plain = np.array([refit is None for refit in confounded._refits(biases)])
    assert plain.mean() > 0.2
    assert np.mean(quick != plain) <= 0.02
