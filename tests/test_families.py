import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats
from statsmodels.duration.survfunc import SurvfuncRight
from statsmodels.miscmodels.ordinal_model import OrderedModel
from trials import OUTCOME_TYPES, family_trial

from medgraph.core.options import EffectOptions
from medgraph.families import family_for
from medgraph.families.family import Family, Measure, Observed, Response, Settings
from medgraph.families.scalars import polygammas
from medgraph.gformula.modelling import models_and_priors
from medgraph.posterior.priors import Prior, normal_prior
from medgraph.posterior.stan_program import Problem
from medgraph.posterior.stan_runners import Density
from medgraph.regression.derivatives import derivatives_at
from medgraph.regression.fitting import Regression, WeightedDesign, regression_for
from medgraph.study.building import build_study
from medgraph.study.variables import Variable

CASES = [*((kind, "logit") for kind in OUTCOME_TYPES), ("binary", "probit"), ("ordinal", "probit")]


def prepared(kind, link="logit", n=250):
    """A study whose rows have weights of one to three, and its outcome's model."""
    rng = np.random.default_rng(3)
    data, roles = family_trial("continuous", kind, n, rng)
    data = data.assign(w=rng.integers(1, 4, n), e=rng.uniform(0.5, 2, n))
    mediator, horizon = roles.pop("mediator"), roles.pop("horizon", None)
    study = build_study(
        data, roles | {"count": "w", "offset": "e" if kind == "count" else None} | {"mediator": mediator}
    )
    return study, models_and_priors(study, EffectOptions(form="linear", link=link, horizon=horizon))[0][-1]


def statsmodels_fit(family, link, response, matrix):
    y = response.values
    if family.name == "normal":
        return sm.OLS((y - family.origin) / family.unit, matrix).fit()
    if family.name == "bernoulli":
        return (sm.Logit if link == "logit" else sm.Probit)(y, matrix).fit(disp=0)
    if family.name == "cumulative":
        return OrderedModel(y, matrix, distr=link).fit(method="newton", disp=0)
    if family.name == "multinomial":
        return sm.MNLogit(y, matrix).fit(disp=0)
    if family.name == "negative_binomial":
        return sm.NegativeBinomial(y, matrix, offset=family.origin + np.log(response.exposure)).fit(
            method="bfgs", gtol=1e-9, maxiter=500, disp=0
        )
    # A piecewise exponential model is a Poisson regression on each person's periods.
    ends = np.append(family.starts[1:], np.inf)
    person, period = np.nonzero(response.exposure[:, None] > family.starts)
    spent = np.minimum(response.exposure[person], ends[period]) - family.starts[period]
    events = y[person] * (response.exposure[person] <= ends[period])
    return sm.Poisson(events, np.column_stack([matrix[person], np.eye(len(ends))[period]]), exposure=spent).fit(disp=0)


@pytest.mark.parametrize(("kind", "link"), CASES)
def test_weighted_fast_fits_equal_statsmodels_on_repeated_rows(kind, link):
    study, model = prepared(kind, link)
    matrix, response = model.design(study), Response.of(study, "y")
    regression = regression_for(model.family, WeightedDesign(matrix, study.weights), response)
    every = np.arange(len(matrix))
    full, smaller = regression.fit(every), regression.fit(every[:-1])
    rows = np.repeat(np.arange(matrix.shape[1]), study.weights.astype(int))
    expected, expected_smaller = (
        statsmodels_fit(model.family, link, response.rows(rows), part.T[rows]) for part in (matrix, matrix[:-1])
    )
    size = full.coefficients.size
    np.testing.assert_allclose(full.coefficients.ravel(), np.ravel(expected.params)[:size], atol=1e-4)
    np.testing.assert_allclose(np.sqrt(np.diag(full.covariance))[:size], np.ravel(expected.bse)[:size], rtol=0.01)
    ratio = 2 * (expected.llf - expected_smaller.llf)
    assert 2 * (full.log_lik - smaller.log_lik) == pytest.approx(ratio, abs=1e-4)
    last = every[-1:]
    for rough in (regression.gains(smaller, last, last + 1)[0], regression.losses(full, last, last + 1)[0]):
        assert ratio / regression.slack - 1e-4 < rough < ratio * regression.slack + 1e-4
    assert regression.fit(every, smaller).log_lik == pytest.approx(full.log_lik, abs=1e-5)


@pytest.mark.parametrize(("kind", "link"), CASES)
def test_stan_and_the_fast_fit_have_one_likelihood(kind, link):
    """Doubling the weights adds the likelihood once more, and leaves the prior."""
    study, model = prepared(kind, link)
    data, family = Problem([model], [normal_prior(model, Prior())], study).data(), model.family
    single, double = Density(data), Density(data | {"weight": 2 * data["weight"]})
    points = model.start(study) + np.random.default_rng(0).normal(0, 0.2, (3, model.n_parameters))
    gaps = []
    for point in points:
        coefficients, (aux,) = model.unpack(point[None])
        rows = derivatives_at(
            family,
            family.observed(Response.of(study, "y")),
            coefficients[:, 0] @ model.design(study),
            aux[:, 0],
            study.weights,
        )
        gaps.append(double(point)[0] - single(point)[0] - study.weights @ rows.log_lik)
    np.testing.assert_allclose(gaps, 0, atol=1e-7)


@pytest.mark.parametrize("kind", OUTCOME_TYPES)
def test_the_parts_of_a_problem_average_to_the_whole(kind):
    study, model = prepared(kind)
    problem, point = Problem([model], [normal_prior(model, Prior())], study), model.start(study) + 0.1
    parts = [Density(part.data())(point)[0] for part in problem.parts(3)]
    assert np.mean(parts) == pytest.approx(Density(problem.data())(point)[0], abs=1e-8)


@given(st.floats(1e-3, 1e6))
def test_polygammas_equal_scipys(x):
    np.testing.assert_allclose(polygammas(x), special.polygamma([0, 1], x), rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize("kind", OUTCOME_TYPES[:-1])
def test_simulated_values_have_the_expected_means(kind):
    study, model = prepared(kind)
    family = model.family
    _, (aux,) = model.unpack(model.start(study)[None])
    eta = np.full((family.n_equations, 100_000), 0.4)
    drawn = family.simulate(eta, aux, Response(np.zeros(100_000), np.ones(100_000)), np.random.default_rng(0))
    np.testing.assert_allclose(
        family.measured(drawn).mean(axis=1), family.expected(eta[:, :1], aux)[:, 0], atol=0.008, rtol=0.01
    )


@pytest.mark.parametrize(("mean", "shape"), [(0.3, 0.5), (4, 2), (60, 1), (900, 200)])
def test_a_counts_nodes_give_its_full_sum(mean, shape):
    law = stats.nbinom(shape, shape / (shape + mean))
    values = np.array([0, law.ppf(0.9999)])
    family = family_for(Variable("n", "count"), Response(values, np.ones(2)), np.ones(2))
    counts, mass = family.nodes(np.array([[np.log(mean) - family.origin]]), np.log([[shape]]), 20)
    assert (mass * np.tanh(counts / mean)).sum() == pytest.approx(
        law.expect(lambda k: np.tanh(k / mean), maxcount=10**5), abs=1e-4
    )


def test_survival_means_are_integrals_of_the_curve():
    family = prepared("survival")[1].family
    aux = np.linspace(-0.5, 0.5, len(family.starts))

    def alive(time):
        spent = np.clip(time - family.starts, 0, np.diff(family.starts, append=np.inf))
        return np.exp(-np.exp(0.3 + aux) @ spent / family.time_unit)

    area = integrate.quad(alive, 0, 1, points=family.starts[family.starts < 1])[0]
    np.testing.assert_allclose(family.expected(np.array([[0.3]]), aux[:, None])[:, 0], [area, 1 - alive(1)])


def test_plain_survival_is_kaplan_meier_with_greenwoods_error():
    data, _ = family_trial("continuous", "survival", 300, np.random.default_rng(0))
    response, ones = Response(data["y"].to_numpy(float), data["t"].round(1).to_numpy()), np.ones(300)
    family = family_for(Variable("y", "survival", (0, 1)), response, ones, Settings(horizon=1.05))
    (area, risk), influence = family.plain_means(response, ones)
    curve = SurvfuncRight(response.exposure, response.values)
    alive = pd.Series(curve.surv_prob, curve.surv_times).loc[:1.05]
    assert risk == pytest.approx(1 - alive.iloc[-1])
    assert area == pytest.approx(np.append(1, alive) @ np.diff([0, *alive.index, 1.05]))
    assert np.linalg.norm(influence[1]) == pytest.approx(curve.surv_prob_se[len(alive) - 1])


@pytest.mark.parametrize(("kind", "link"), CASES)
def test_summed_means_equal_the_sum_of_the_means(kind, link):
    study, model = prepared(kind, link)
    family, rng = model.family, np.random.default_rng(0)
    _, (aux,) = model.unpack(model.start(study) + rng.normal(0, 0.3, (5, model.n_parameters)))
    eta = rng.normal(0, 1, (family.n_equations, 5, 37)) * np.array([0.1, 1, 5, 20, 60])[:, None]
    for weights in (rng.random((1, 37)), rng.random((5, 37))):
        expected = (family.expected(eta, aux[..., None]) * weights).sum(axis=2)
        np.testing.assert_allclose(family.expected_sum(eta, aux, weights), expected, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize(("mean", "shape"), [(0.3, 0.5), (4, 2), (60, 1), (900, 200)])
def test_a_counts_quantiles_are_the_negative_binomials(mean, shape):
    law, shares = stats.nbinom(shape, shape / (shape + mean)), (np.arange(2000) + 0.5) / 2000
    family = family_for(Variable("n", "count"), Response(np.array([0, law.ppf(0.9999)]), np.ones(2)), np.ones(2))
    found = family.quantile(np.full((1, 1, 2000), np.log(mean) - family.origin), np.log([[[shape]]]), shares)[0]
    np.testing.assert_allclose(found, law.ppf(shares), rtol=0.05)
    assert found.mean() == pytest.approx(mean, rel=0.003)


def test_least_squares_influences_are_the_general_ones_up_to_scale():
    study, model = prepared("continuous")
    design, response = WeightedDesign(model.design(study), study.weights), Response.of(study, "y")
    quick, general = regression_for(model.family, design, response), Regression(model.family, design, response)
    fit, wanted = quick.fit(np.array([0, 2, 3])), np.arange(1, 5)
    one, other = (regression.influences(fit, wanted)[:, 0] for regression in (quick, general))
    np.testing.assert_allclose(one / one.std(axis=1)[:, None], other / other.std(axis=1)[:, None], atol=1e-6)


class Gamma(Family):
    """A new family, which gives its log likelihood and no derivative. Aux is the log shape."""

    name = "gamma"
    aux_names = ("shape",)
    measures = (Measure(None, ("difference",)),)

    def observed(self, response):
        return Observed(response.values, np.zeros(len(response.values), int), response.exposure, np.zeros(1))

    def log_lik(self, data, eta, aux):
        return stats.gamma.logpdf(data.y, np.exp(aux[0]), scale=np.exp(eta[0] - aux[0]))

    def expected(self, eta, aux):
        return np.exp(eta)

    def check_statistics(self, response, weights):
        return {}


def test_a_family_without_derivatives_is_fitted_and_selected():
    rng = np.random.default_rng(0)
    matrix = np.vstack([np.ones(800), rng.standard_normal((2, 800))])
    response, ones = Response(rng.gamma(3, np.exp(0.5 + 0.4 * matrix[1]) / 3), np.ones(800)), np.ones(800)
    family = Gamma(Variable("cost", "continuous"), response, ones, Settings())
    regression = regression_for(family, WeightedDesign(matrix, ones), response)
    full, smaller = regression.fit(np.arange(3)), regression.fit(np.arange(2))
    glm = sm.GLM(response.values, matrix.T, sm.families.Gamma(sm.families.links.Log()))
    expected = glm.fit(method="newton", scale=float(np.exp(-full.aux[0])), disp=0)
    np.testing.assert_allclose(full.coefficients.ravel(), expected.params, atol=1e-5)
    np.testing.assert_allclose(np.sqrt(np.diag(full.covariance))[:3], expected.bse, rtol=1e-3)
    assert np.exp(full.aux[0]) == pytest.approx(stats.gamma.fit(response.values / expected.mu, floc=0)[0], rel=1e-3)
    gain = regression.gains(smaller, np.array([2]), np.array([3]))[0]
    assert gain == pytest.approx(2 * (full.log_lik - smaller.log_lik), rel=0.05)
