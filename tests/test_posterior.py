from dataclasses import replace

import numpy as np
import pytest
from helpers import ROLES, linear_trial
from scipy import special, stats

from medgraph.core.options import EffectOptions
from medgraph.core.threads import in_threads
from medgraph.families.family import Response, Settings
from medgraph.families.transformation import Transformation
from medgraph.gformula.modelling import models_and_priors
from medgraph.posterior import blocks, sampling, stan_program
from medgraph.posterior.laplace import Approximation, approximate
from medgraph.posterior.priors import Prior, normal_prior
from medgraph.posterior.proposal import Proposal, fit_proposal
from medgraph.posterior.stan_program import Problem
from medgraph.posterior.stan_runners import Density
from medgraph.study.building import build_study

OPTIONS = EffectOptions(form="linear", n_jobs=1)


def with_sites(n, n_sites, levels=0, kind=None):
    """The mediator's and the outcome's model, on rows with counts. `levels` cuts the outcome into categories."""
    data = linear_trial(n).assign(site=[f"s{row % n_sites}" for row in range(n)], k=1 + np.arange(n) % 3)
    if levels:
        data["y"] = np.digitize(data["y"], np.quantile(data["y"], np.arange(1, levels) / levels))
    study = build_study(data, ROLES | {"baseline": ["site", "z"], "count": "k", "types": {"y": kind} if kind else None})
    return study, models_and_priors(study, OPTIONS)[0]


def problem_of(models, study, bias=None):
    return Problem(models, [normal_prior(model, Prior()) for model in models], study, bias)


def assert_same_density(quick, plain):
    quick, plain = Density(quick), Density(plain)
    for point in np.random.default_rng(0).normal(0, 0.3, (3, plain.model.n_unconstrained)):
        np.testing.assert_allclose(np.append(*quick(point)), np.append(*plain(point)), rtol=1e-9, atol=1e-8)


def sampled(problems, options=OPTIONS):
    start = problems[0].models[0].start(problems[0].study)
    return sampling.sample_posterior("y", problems, start, options, np.random.default_rng(0))


@pytest.mark.parametrize("is_transformed", [False, True])
def test_made_up_rows_have_the_likelihood_of_the_real_ones(monkeypatch, is_transformed):
    data = linear_trial(900).assign(y=lambda frame: frame["y"].clip(-0.5, 2), k=1 + np.arange(900) % 3)
    study = build_study(data, ROLES | {"count": "k"})
    model = replace(models_and_priors(study, OPTIONS)[0][-1], arm_labels=("0", "1"))
    if is_transformed:
        family = Transformation(study.variables["y"], Response.of(study, "y"), study.weights, Settings(n_strata=2))
        model = replace(model, family=family)
    quick = problem_of([model], study).data()
    monkeypatch.setattr(stan_program, "is_quadratic", lambda model: False)
    plain = problem_of([model], study).data()
    assert quick["N"] < plain["N"] / 2 and (len(quick["marked"]) > 0) == is_transformed
    assert_same_density(quick, plain)


@pytest.mark.parametrize(("levels", "kind"), [(0, None), (3, "ordinal"), (3, "nominal")])
@pytest.mark.parametrize("layout", ["alone", "sites only", "hidden"])
def test_a_factor_looked_up_equals_its_indicators(monkeypatch, levels, kind, layout):
    study, models = with_sites(130, 15, levels, kind)
    if layout == "hidden":
        problem = problem_of(models, study, (np.zeros(4), np.ones(4)))
    else:
        terms = models[-1].terms if layout == "alone" else (blocks.looked_up_factor(models[-1]),)
        problem = problem_of([replace(models[-1], terms=terms)], study)
    quick = problem.data()
    monkeypatch.setattr(blocks, "FEWEST_LOOKED_UP", 1000)
    plain = problem.data()
    is_the_only_term = layout == "sites only" and not models[-1].family.has_intercept
    assert set(quick["n_indicators"]) == {0 if is_the_only_term else 14} and set(plain["n_indicators"]) == {0}
    assert_same_density(quick, plain)


@pytest.mark.parametrize("n_points", [3, 1500])
def test_values_alone_equal_those_that_come_with_gradients(n_points):
    study, models = with_sites(130, 3, 3, "ordinal")
    density = Density(problem_of(models[-1:], study).data())
    points = np.random.default_rng(0).normal(0, 0.3, (n_points, models[-1].n_parameters))
    points[1], points[2] = 1e4, np.nan
    values = density.values(points)
    assert values[1] == values[2] == -np.inf and values[0] == pytest.approx(density.model.log_prob_grad(points[0])[0])
    np.testing.assert_allclose(values, [density(point)[0] for point in points], rtol=1e-12)


def test_a_proposals_density_is_that_of_its_draws():
    proposal = Proposal(np.array([0.5]), np.array([[2.0]]), np.array([0.6]), np.array([1.3]))
    noise = np.linspace(-3, 3, 2001)
    points, log_density = proposal.draw(Approximation(np.ones(1), 3 * np.eye(1)), noise[:, None])
    by_differences = np.log(np.gradient(special.ndtr(noise), points[:, 0]))
    assert np.ptp((log_density - by_differences)[1:-1]) < 1e-4


def test_a_fitted_proposal_recovers_many_skewed_parameters():
    """Logs of gamma variables, for which the weights of the Laplace approximation itself are useless."""
    shapes, rng = np.linspace(4, 12, 40), np.random.default_rng(0)

    def density(point):
        return point @ shapes - np.exp(point).sum(axis=-1), shapes - np.exp(point)

    normal = approximate(density, Approximation(np.zeros(40), np.eye(40) / 10))
    points, log_density = fit_proposal(density, normal, rng).draw(normal, rng.standard_normal((8000, 40)))
    weights = special.softmax(density(points)[0] - log_density)
    assert 1 / (weights @ weights) > 0.7 * len(weights)
    for share in (0.025, 0.5, 0.975):
        assert np.mean(weights @ (points < stats.loggamma(shapes).ppf(share))) == pytest.approx(share, abs=0.003)


def test_a_posterior_with_no_likeness_to_a_normal_gets_no_proposal():
    def density(point):
        return -np.log1p(np.abs(point) * 1e3).sum(), -np.sign(point) / (1e-3 + np.abs(point))

    assert fit_proposal(density, Approximation(np.zeros(20), np.eye(20)), np.random.default_rng(0)) is None


@pytest.mark.parametrize("least_efficiency", [sampling.LEAST_EFFICIENCY, 1])
def test_a_normal_model_with_many_sites_gets_its_exact_posterior(monkeypatch, least_efficiency):
    """With priors this weak, it is Student's t about least squares. An efficiency of 1 forces more proposals."""
    monkeypatch.setattr(sampling, "LEAST_EFFICIENCY", least_efficiency)
    study = build_study(
        linear_trial(360).assign(site=[f"s{row % 40}" for row in range(360)]), ROLES | {"baseline": "site"}
    )
    model = models_and_priors(study, OPTIONS)[0][-1]
    prior = normal_prior(model, Prior())
    posterior = sampled([Problem([model], [prior._replace(rows=prior.rows / 100)], study)])
    design, y = model.design(study).T, model.family.observed(Response.of(study, "y")).y
    fitted, (squares,), *_ = np.linalg.lstsq(design, y)
    freedom = len(y) - len(fitted) - 1  # the prior is flat in the residual SD
    spread = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / (freedom - 2))
    coefficients, log_sd = posterior.free[:, :-1], posterior.free[:, -1]
    assert posterior.diagnostics.method == "Laplace with PSIS" and len(posterior.free) == OPTIONS.draws
    assert (posterior.diagnostics.ess == OPTIONS.draws) == (least_efficiency == 1)
    assert np.abs((coefficients.mean(axis=0) - fitted) / spread).max() < 0.07
    assert np.mean(coefficients.std(axis=0) / spread) == pytest.approx(1, abs=0.02)
    assert np.exp(2 * log_sd).mean() == pytest.approx(squares / (freedom - 2), rel=0.006)


@pytest.mark.parametrize("n_datasets", [1, 2])
def test_neither_parts_nor_threads_change_the_draws(monkeypatch, n_datasets):
    study, models = with_sites(240, 3, 2)
    problems, options = [problem_of(models[-1:], study)] * n_datasets, replace(OPTIONS, draws=1600)
    whole = sampled(problems, options)
    monkeypatch.setattr(sampling, "ROWS_A_PART", 130)
    monkeypatch.setattr(sampling, "FEWEST_THREADED_ROWS", 0)
    one, other = in_threads(lambda n_jobs: sampled(problems, replace(options, n_jobs=n_jobs)), [1, 2], 2)
    assert one.diagnostics.method == "Laplace with PSIS" and np.array_equal(one.free, other.free)
    np.testing.assert_allclose(one.free, whole.free, atol=1e-6)


def test_a_mode_is_found_from_a_guess_that_is_impossible():
    def density(point):
        return (-np.inf, 0 * point) if abs(point[0]) > 5 else (-((point[0] - 1) ** 2) / 2, 1 - point)

    mode, root = approximate(density, Approximation(np.array([60.0]), np.eye(1)))
    assert (mode.item(), root.item()) == pytest.approx((1, 1), abs=1e-3)
