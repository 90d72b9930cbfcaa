"""The quick ways of fitting and selecting, each against the plain one."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import medgraph as mg
from medgraph.discovery.neighbourhoods import Sample
from medgraph.discovery.path_slopes import path_slopes
from medgraph.families.family import Response
from medgraph.missing.laplace import Laplace
from medgraph.regression.absorption import GroupedDesign
from medgraph.regression.fitting import Regression, WeightedDesign
from medgraph.regression.selection import PRIOR_PRECISION, Quadratic, _gains

CANDIDATES = ["line", "other_line", "flag", "rank", "kind", "tally"]


def trial(n_sites, n=360):
    """Correlated candidates of every family. Many sites have one value of the flag, and so are separated."""
    rng = np.random.default_rng(n_sites)
    site, a, z = rng.integers(0, n_sites, n), rng.integers(0, 2, n), rng.normal(size=n)
    hidden = rng.normal(size=(6, n)) + 0.7 * rng.normal(size=n) + 0.4 * a + rng.normal(0, 0.4, n_sites)[site]
    columns = {
        "line": hidden[0],
        "other_line": hidden[1],
        "flag": 1 * (hidden[2] > 1.2),
        "rank": np.digitize(hidden[3], [-0.7, 0.2, 1.3]),
        "kind": np.array(["north", "south", "west"])[np.digitize(hidden[4], [-0.3, 0.7])],
        "tally": rng.negative_binomial(2, 1 / (1 + np.exp(0.4 * hidden[5]))),
    }
    wait = rng.exponential(np.exp(-0.3 * hidden[0] - 0.3 * hidden[2]))
    data = pd.DataFrame(columns).assign(a=a, z=z, site=site, y=1 * (wait < 1.5), t=np.minimum(wait, 1.5))
    roles = {"treatment": "a", "outcome": "y", "time": "t", "baseline": ["z", "site"], "candidates": CANDIDATES}
    types = {"site": "nominal", "rank": "ordinal", "tally": "count"}
    return mg.discover(data, **roles, types=types, form="linear").computed.finder


def halves(finder, number):
    weights = 1.0 * (np.random.default_rng(0).random((number, finder.study.n_rows)) < 0.5)
    return [Sample(finder.regressions, own) for own in weights]


def selected(finder, sample, name):
    return sample.select(name, finder.adjusted, [other for other in CANDIDATES if other != name])


def test_absorbed_sites_give_the_statistics_of_their_indicators(monkeypatch):
    absorbing = trial(24)
    monkeypatch.setattr("medgraph.discovery.neighbourhoods.FEWEST_ABSORBED", 1000)
    plain = trial(24)
    samples = [(each.regressions.whole, *halves(each, 1)) for each in (absorbing, plain)]
    for one, other in zip(*samples, strict=True):
        assert isinstance(one.design, GroupedDesign) and not isinstance(other.design, GroupedDesign)
        links = [each.links.evidence(own, exact=True).values() for each, own in ((absorbing, one), (plain, other))]
        np.testing.assert_allclose(*map(list, links), atol=5e-3)
        for name in [*CANDIDATES[1:], "y"]:
            quick, slow = selected(absorbing, one, name), selected(plain, other, name)
            assert (quick.chosen, quick.agree) == (slow.chosen, slow.agree)
            assert quick.evidence("line")[0] == pytest.approx(slow.evidence("line")[0], abs=5e-3)
            np.testing.assert_allclose(quick.scores()[0], slow.scores()[0], atol=0.02)


def greedy_end(stepwise, states, adding):
    """Every possible move is fitted in full, from nothing."""
    scope = stepwise.scope
    origin, goal = (scope.low, scope.high) if adding else (scope.high, scope.low)

    def score(states):
        fit = stepwise.regression.fit(stepwise.predictors.rows_in(states, scope))
        return stepwise.costs[np.arange(len(states)), states].sum() - 2 * fit.log_lik

    while True:
        moves = np.flatnonzero(states[scope.variable] == origin)
        near = [np.where(np.arange(len(states)) == scope.variable[move], goal[move], states) for move in moves]
        best = min([states, *near], key=score)
        if best is states:
            return states
        states = best


@pytest.mark.parametrize("name", ["line", "rank", "y"])
def test_sweeps_and_early_stops_end_where_fitting_every_move_does(name):
    finder = trial(3)
    for sample in halves(finder, 5):
        found = selected(finder, sample, name)
        stepwise, fullest = found.stepwise, found.stepwise.scope.fullest
        assert stepwise.can_sweep
        forward, backward = greedy_end(stepwise, 0 * fullest, True), greedy_end(stepwise, fullest, False)
        assert stepwise.select("forward").states.tolist() == forward.tolist()
        assert stepwise.select("backward").states.tolist() == backward.tolist()
        exact = stepwise.regression.fit(found.selection.fit.active, tolerance=1e-10)
        assert found.selection.fit.log_lik == pytest.approx(exact.log_lik, abs=1e-5)


@pytest.mark.parametrize("name", ["flag", "rank", "kind", "tally", "y"])
def test_draws_that_follow_a_changing_design_are_those_of_a_fresh_fit(name):
    finder, rng = trial(3), np.random.default_rng(1)
    family, response = finder.regressions.whole.regression(name).family, Response.of(finder.study, name)
    predictors, weights = rng.normal(size=(30, 360)), rng.uniform(0.5, 1.5, 360)
    predictors[0] = 1 if family.has_intercept else predictors[0]
    laplace, whitened, n_followed = Laplace(family, response, weights), [], 0
    for _ in range(60):
        predictors[1:, :30] = rng.normal(size=(29, 30))
        predictors[2] = predictors[rng.integers(3, 30)]  # what only the prior holds changes too
        drawn = laplace.draw(predictors, rng)[0].ravel()
        fit = Regression(family, WeightedDesign(predictors, weights), response, PRIOR_PRECISION).fit(np.arange(30))
        root = np.linalg.cholesky(fit.covariance[: len(drawn), : len(drawn)])
        whitened.append(np.linalg.solve(root, drawn - fit.coefficients.ravel()))
        if laplace.root is not None:
            n_followed += 1
            assert np.square(laplace.root.T @ (laplace.mode - fit.point)).sum() < 0.1
    assert n_followed > 40
    assert np.mean(np.square(whitened)) == pytest.approx(1, abs=0.1)
    assert np.abs(whitened).max() < 4.5


def test_the_gain_of_each_range_is_the_rise_of_the_quadratics_maximum():
    rng = np.random.default_rng(0)
    columns, pull, held = rng.normal(size=(12, 200)), 10 * rng.normal(size=12), np.array([0, 1, 5, 11])
    columns[10] = columns[0] - columns[5]
    information = columns @ columns.T + 0.16 * np.eye(12)

    def maximum(places):
        return pull[places] @ np.linalg.solve(information[np.ix_(places, places)], pull[places])

    starts, widths = np.array([2, 2, 6, 8, 10]), np.array([1, 3, 3, 1, 1])
    rises = [maximum([*held, *range(a, a + b)]) - maximum(held) for a, b in zip(starts, widths, strict=True)]
    gains = _gains(Quadratic(pull, information, None, None), pull, held, starts, widths)
    np.testing.assert_allclose(gains, [*rises[:-1], 0])  # the last is nothing new


def test_leaps_save_fits_and_end_where_single_moves_do(monkeypatch):
    finder = trial(3, n=1500)
    leaping = [selected(finder, sample, name) for sample in halves(finder, 5) for name in ("flag", "rank", "y")]
    monkeypatch.setattr("medgraph.regression.stepwise.SHORTEST_LEAP", np.inf)
    single = [selected(finder, sample, name) for sample in halves(finder, 5) for name in ("flag", "rank", "y")]
    assert [(each.chosen, each.agree) for each in leaping] == [(each.chosen, each.agree) for each in single]
    assert sum(len(each.stepwise.fitted) for each in leaping) < sum(len(each.stepwise.fitted) for each in single)


@pytest.mark.parametrize("options", [{}, {"id": "person"}, {"weights": "weight"}])
def test_the_reports_slopes_beside_absorbed_sites_are_those_of_statsmodels(options):
    rng = np.random.default_rng(0)
    a = rng.integers(0, 2, 300).repeat(2)
    m = a + rng.standard_normal(600)
    data = pd.DataFrame({"a": a, "m": m, "y": (m + rng.logistic(size=600) > 0.5) * 1, "person": np.arange(600) // 2})
    data = data.assign(site=[f"site {person % 20}" for person in data["person"]], weight=2.5)
    data = data.drop(columns=list({"person", "weight"} - set(options.values())))
    found = mg.discover(data, treatment="a", outcome="y", candidates="m", baseline="site", form="linear", **options)
    slope = smf.logit("y ~ a + m + site", data).fit(disp=0).params["m"] * m.std()
    assert path_slopes(found.computed, ["m"])["m"][1].values == pytest.approx((slope,), rel=1e-3)
