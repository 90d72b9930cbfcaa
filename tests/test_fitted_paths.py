"""The figure of the fitted paths, against the curves that made the data."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROLES, linear_trial
from scipy.special import expit

import medgraph as mg
from medgraph.gformula.fitted_paths import fitted_paths

Z = np.random.default_rng(1).standard_normal(5000)


def censored(time, rng):
    end = rng.integers(1, 5, len(time))
    return {"y": 1 * (time <= end), "time": np.minimum(time, end)}


def risk(eta):
    return 1 - np.exp(-2 * np.exp(eta) / 4)


def event_times(eta, rng):
    return 4 * rng.exponential(np.exp(-eta))


# By family: the outcome's columns and its mean, both given the linear predictor, and the options.
WORLDS = {
    "normal": (lambda eta, rng: {"y": rng.normal(eta, 0.5)}, lambda eta: eta, {}),
    "bernoulli": (lambda eta, rng: {"y": 1 * (rng.logistic(eta) > 0)}, expit, {}),
    "cumulative": (
        lambda eta, rng: {"y": np.digitize(rng.logistic(eta), [-1, 1])},
        lambda eta: 1 + expit(eta + 1) + expit(eta - 1),
        {},
    ),
    "multinomial": (
        lambda eta, rng: {"y": np.where(rng.logistic(eta) > 0, "c", rng.choice(["a", "b"], len(eta)))},
        expit,
        {},
    ),
    "negative_binomial": (
        lambda eta, rng: {"days": (days := rng.integers(2, 9, len(eta))), "y": rng.poisson(days * np.exp(eta))},
        np.exp,
        {"offset": "days"},
    ),
    "piecewise_exponential": (
        lambda eta, rng: censored(event_times(eta, rng), rng),
        risk,
        {"time": "time", "horizon": 2},
    ),
    "interval_censored": (
        lambda eta, rng: censored(np.ceil(event_times(eta, rng)), rng),
        risk,
        {"time": "time", "horizon": 2},
    ),
}


def paths_of(data, **options):
    return fitted_paths(mg.mediate(data, **ROLES | options, draws=1000).computed).paths


@pytest.mark.parametrize("family", WORLDS)
def test_the_path_and_the_points_follow_the_truth_despite_a_confounder(family):
    draw, mean, options = WORLDS[family]
    data = linear_trial(12_000).eval("m = m + z")
    data = data.assign(**draw(data.eval("0.3 * a + 0.3 * m - 0.7 * z").to_numpy(), np.random.default_rng(2)))
    path = paths_of(data, terms={"outcome": ["a", "m", "z"]}, **options)[1]
    assert path.model.family.name == family and len(path.series) == 2
    for series in path.series:
        line, points = (mean(0.3 * series.arm + 0.3 * x[:, None] - 0.7 * Z).mean(1) for x in (series.x, series.bin_x))
        assert series.fitted == pytest.approx(line, abs=0.05, rel=0.05)
        assert series.bin_y == pytest.approx(points, abs=0.09, rel=0.08)
        assert np.all((series.lower < series.fitted) & (series.fitted < series.upper))


def test_a_transformed_mediator_is_shown_in_its_own_units():
    data = linear_trial(6000).eval("m = exp(m / 2)")
    path = paths_of(data, terms={"outcome": ["a", "log(m)", "z"]})[0]
    assert path.model.family.name == "transformation"
    for found in (path.series[0].fitted, path.series[0].bin_y):
        assert found == pytest.approx(np.exp(np.array([0, 0.3]) + (0.2**2 + 0.5**2) / 2), rel=0.04)


def test_the_points_show_a_curve_that_the_model_lacks():
    (series, _) = paths_of(linear_trial(4000).eval("y = y + m * m"), form="linear")[1].series
    assert np.polyfit(series.bin_x, series.bin_y, 2)[0] == pytest.approx(1, abs=0.15)


def test_a_selected_curve_of_a_covariate_is_shown():
    shown = {(path.model.name, path.predictor.name) for path in paths_of(linear_trial(600).eval("y = y + z * z"))}
    assert {("m", "a"), ("y", "m"), ("y", "z")} <= shown


def test_no_bin_holds_fewer_than_five_people():
    people = linear_trial(20).assign(a=[1] * 4 + [0] * 16, person=range(20))
    visits = pd.concat([people] * 12, ignore_index=True)
    visits["y"] += np.random.default_rng(0).standard_normal(240)
    first, second = paths_of(visits, id="person", form="linear")
    assert first.series[0].bin_x.tolist() == [0] and [series.arm for series in second.series] == [0]
    # Everyone has one value of m, so the bins' means are those of runs of the sorted values.
    (series,), values = second.series, np.sort(people["m"][4:])
    runs = np.split(values, np.cumsum(series.bin_people)[:-1])
    assert min(map(len, runs)) >= 5 and series.bin_x == pytest.approx([run.mean() for run in runs])
