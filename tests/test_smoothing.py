"""Smoothing across draws, against known truth and against samples so large that they need none."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trials import mixed_trial

import medgraph as mg
from medgraph.gformula import row_sample, standardisation
from medgraph.gformula.smoothing import regressors, smoothed


def noisy_runs(truth, spread, rng):
    """Two runs of worlds x one measure x draws."""
    return (truth + spread[:, None] * rng.standard_normal((2, *truth.shape)))[:, :, None]


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_a_product_of_paths_keeps_its_skew_and_loses_its_noise(seed):
    rng = np.random.default_rng(seed)
    parameters = rng.standard_normal((12, 4000))
    first, second = 2 + parameters[:2]
    truth = np.array([first * second, first, second])
    one, other = noisy_runs(truth, truth.std(axis=1), rng)
    found = smoothed(one, other, regressors(parameters, (one + other)[:, 0]))[:, 0]
    assert np.all((found - truth).var(axis=1) < 0.02 * truth.var(axis=1))  # it was 0.5
    ends = [np.quantile(draws[0], [0.025, 0.975]) for draws in (found, truth)]
    np.testing.assert_allclose(*ends, atol=0.15 * truth[0].std())


def test_what_no_quadratic_explains_keeps_its_variance_and_a_world_without_noise_its_draws():
    rng = np.random.default_rng(0)
    parameters = rng.standard_normal((5, 4000))
    truth = np.array([np.sin(4 * parameters[0]), np.cos(5 * parameters[1])])
    one, other = noisy_runs(truth, np.array([0.6, 0]), rng)
    one, other = (np.concatenate([run, run[:1] + run[1:]]) for run in (one, other))
    wave, exact, both = smoothed(one, other, regressors(parameters, (one + other)[:, 0]))[:, 0]
    assert wave.std() == pytest.approx(truth[0].std(), rel=0.03)
    np.testing.assert_allclose(exact, truth[1], atol=1e-8)
    np.testing.assert_allclose(both, wave + exact, atol=1e-12)


def test_smoothed_effects_are_those_of_a_large_sample(monkeypatch):
    data, roles = mixed_trial(300, 3, np.random.default_rng(2))
    data["y"] = np.digitize(data["y"], np.quantile(data["y"], [0.1, 0.6]))
    del roles["candidates"]
    effects = mg.mediate(data, **roles, mediator=["c1", "c2"], draws=2000)
    estimate = effects.computed.parts[0]
    monkeypatch.setattr(standardisation, "WORTH_SMOOTHING", np.inf)
    monkeypatch.setattr(row_sample, "ADDED_BY_SIMULATION", 0.01)
    plain, _ = estimate.standardise([posterior.free for posterior in estimate.posteriors])
    main = [key for key in plain if key.effect in ("nie", "iie", "nde", "total") and key.scale == "difference"]
    quick, slow = (np.array([draws[key] for key in main]) for draws in (estimate.draws, plain))
    assert not np.array_equal(quick, slow)
    spread = slow.std(axis=1)
    assert np.abs((quick - slow).mean(axis=1) / spread).max() < 0.04
    np.testing.assert_allclose(quick.std(axis=1), spread, rtol=0.025)
    gaps = (np.quantile(quick, [0.025, 0.975], axis=1) - np.quantile(slow, [0.025, 0.975], axis=1)) / spread
    assert np.sqrt(np.mean(gaps**2)) < 0.06  # the Monte Carlo error of an end from 2,000 draws
    np.testing.assert_allclose(estimate.world_means.sum(axis=1), 1, atol=1e-9)


def test_rounding_error_chooses_no_regressor_where_effects_add_up():
    rng = np.random.default_rng(0)
    parameters = rng.standard_normal((10, 2000))
    parts = rng.standard_normal((2, 10)) @ parameters
    effects = np.vstack([parts, parts.sum(axis=0)])
    one, other = (regressors(parameters, effects + 1e-14 * rng.standard_normal(effects.shape)) for _ in range(2))
    assert len(one) == 10 + 3
    np.testing.assert_allclose(one @ other.T @ other, one, atol=1e-9)
