from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate

import medgraph as mg
from medgraph.core.errors import MedgraphError
from medgraph.core.options import EffectOptions
from medgraph.families import family_for
from medgraph.families.family import Response, Settings
from medgraph.families.incidence import aalen_johansen, plain_incidence
from medgraph.gformula.cause_links import linked_causes
from medgraph.gformula.modelling import models_and_priors
from medgraph.posterior.priors import Prior, normal_prior
from medgraph.posterior.stan_program import Problem
from medgraph.posterior.stan_runners import Density
from medgraph.regression.derivatives import derivatives_at, model_rows
from medgraph.regression.model import Model
from medgraph.sensitivity.latent_errors import errors_of
from medgraph.study.building import build_study
from medgraph.study.choices import levels_used
from medgraph.study.withholding import withhold

FILES = Path(__file__).parent / "files"
COLUMNS = {"treatment": "arm", "mediator": "m", "outcome": "status", "time": "time"}
ROLES = COLUMNS | {"event": "relapse", "censored": "alive"}
QUICK = {"draws": 1000, "n_jobs": 1, "horizon": 1.5}


def trial(n=400, on_event=0.4, on_death=-0.5, deaths=0.5, seed=0):
    rng = np.random.default_rng(seed)
    arm = rng.integers(0, 2, n)
    m = arm + rng.standard_normal(n)
    rates = np.stack([0.4 * np.exp(on_event * m), deaths * np.exp(on_death * m)])
    times = np.vstack([rng.uniform(0.5, 4, n), rng.exponential(1 / rates)])
    status = np.array(["alive", "relapse", "death"], object)[times.argmin(axis=0)]
    return pd.DataFrame({"arm": arm, "m": m, "time": times.min(axis=0), "status": status})


def outcome_model(visits, early_and_late):
    data = trial()
    data["time"] = data["time"].mask(data["status"].isin(visits), np.ceil(3 * data["time"]) / 3)
    study = build_study(data, ROLES)
    own = Settings(horizon=1.5, n_strata=2, early_and_late=early_and_late, until_horizon=early_and_late)
    family = family_for(study.variables["status"], Response.of(study, "status"), study.weights, own)
    terms = models_and_priors(study, EffectOptions(form="linear"))[0][-1].terms
    return study, Model(family, terms, "outcome", ("control", "treated"))


def test_cumulative_incidence_agrees_with_cmprsk():
    data, r = pd.read_csv(FILES / "competing_events.csv"), pd.read_csv(FILES / "competing_events_cmprsk.csv")
    effects = mg.mediate(data, **COLUMNS, event=1, censored=0, form="linear", **QUICK)
    curves, plain = effects.curves().query("time == 1.5").set_index(["world", "cause"]), effects.unadjusted()
    for row in r.itertuples():
        own = curves.loc[f"Y({row.arm},{row.arm})", row.cause]
        assert own["observed"] == pytest.approx(row.risk)
        assert abs(own["estimate"] - row.risk) < 0.25 * (own["upper"] - own["lower"]) / 3.92
        assert own["upper"] - own["lower"] == pytest.approx(3.92 * row.variance**0.5, rel=0.15)
    assert plain["level"].tolist() == ["risk", "risk of 2", "rmst"]
    np.testing.assert_allclose((plain.upper - plain.lower)[:2], 3.92 * r.groupby("cause").variance.sum() ** 0.5, 0.01)


@pytest.mark.parametrize(
    ("visits", "early_and_late"), [([], False), (["relapse"], True), (["relapse", "death"], False)]
)
def test_stan_and_the_compiled_derivatives_have_one_likelihood(visits, early_and_late):
    study, model = outcome_model(visits, early_and_late)
    assert model.family.n_equations == 2 + 2 * early_and_late
    assert len(model.family.found_at_visits) == len(visits)
    data = Problem([model], [normal_prior(model, Prior())], study).data()
    single, double = Density(data), Density(data | {"weight": 2 * data["weight"]})
    point = model.start(study) + np.random.default_rng(0).normal(0, 0.2, model.n_parameters)

    def gradient(at):
        return double(at)[1] - single(at)[1]

    rows = model_rows(model, point, study)
    np.testing.assert_allclose(rows.scores @ study.weights, gradient(point), atol=1e-4)
    bends = [(gradient(point - step) - gradient(point + step)) / 2e-5 for step in 1e-5 * np.eye(len(point))]
    np.testing.assert_allclose(rows.information, bends, atol=1e-3)
    (coefficients, aux), family, total = model.unpack(point[None]), model.family, 0
    for own, chosen in zip(aux, model.strata(study), strict=True):
        observed, weights = family.observed(Response.of(study, "status").rows(chosen)), study.weights[chosen]
        eta = coefficients[:, 0] @ model.design(study)[:, chosen]
        total += weights @ derivatives_at(family, observed, eta, own[:, 0], weights).log_lik
    assert total == pytest.approx(double(point)[0] - single(point)[0])


def test_a_hidden_confounder_enters_the_events_hazard_alone():
    study, model = outcome_model([], False)
    model = Model(model.family, model.terms, "outcome")
    prior, point, family = normal_prior(model, Prior()), model.start(study), model.family
    density = Density(Problem([model], [prior], study, (np.zeros(3), np.ones(3))).data())

    def log_lik(strength):
        data, etas = family.observed(Response.of(study, "status")), np.zeros((2, 2, study.n_rows))
        etas[:, 0] = [[-strength / 2], [strength / 2]]
        aux = point[model.n_coefficients :]
        return np.logaddexp(*(derivatives_at(family, data, eta, aux, study.weights).log_lik for eta in etas)).sum()

    gain = density(np.append(point, [0, 0, 1.0]))[0] - density(np.append(point, [0, 0, 0.0]))[0]
    assert gain + 0.5 == pytest.approx(log_lik(1) - log_lik(0))
    np.testing.assert_array_equal(family.shift_in_eta(np.array([2.0])), [[2], [0]])


def test_expected_values_solve_the_forward_equations_and_match_simulation():
    family = outcome_model([], True)[1].family
    eta, aux = np.array([0.3, -0.2, 0.1, 0.5]), np.linspace(-1, 0, len(family.aux_names))
    rates = list(family.rates(eta, aux))

    def slope(time, state):
        return np.append(rates[np.searchsorted(family.starts, time, "right") - 1], 1) * (1 - state[:2].sum())

    solved = integrate.solve_ivp(slope, (0, 1.5), np.zeros(3), rtol=1e-8, atol=1e-9).y[:, -1]
    np.testing.assert_allclose(family.expected(eta[:, None], aux[:, None])[:, 0], solved, atol=1e-5)
    rng, n = np.random.default_rng(0), 40_000
    drawn = family.simulate(np.tile(eta[:, None], n), aux, Response(np.zeros(n), rng.uniform(0, 4, n)), rng)
    np.testing.assert_allclose(family.plain_means(drawn, np.ones(n))[0], solved, atol=0.01)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(1, 6)), min_size=2, max_size=12))
def test_the_influence_on_aalen_johansen_is_its_derivative_in_the_weights(records):
    response = Response(*np.array([*records, (0, 7)], float).T)
    ones = np.ones(len(response.values))

    def risk(weights):
        return aalen_johansen(response, weights, 2, np.array([4.0]))[0, 0]

    estimate, influence = plain_incidence(response, ones, 1, 4.0)
    assert estimate == pytest.approx(risk(ones))
    np.testing.assert_allclose(
        influence, [(risk(ones + step) - estimate) / 1e-7 for step in 1e-7 * np.eye(len(ones))], atol=1e-5
    )


def test_a_mediator_of_the_competing_cause_alone_is_found_and_moves_the_events_risk():
    data = trial(1000, on_event=0, on_death=-0.9).assign(noise=np.random.default_rng(1).standard_normal(1000))
    roles = {name: value for name, value in ROLES.items() if name != "mediator"}
    assert mg.discover(data, **roles, candidates=["m", "noise"]).mediators == ("m",)
    effects = mg.mediate(data, **ROLES, **QUICK)
    assert effects.tidy().query("effect == 'nie' and level == 'risk' and scale == 'difference'")["lower"].item() > 0
    assert linked_causes(effects.computed.parts[0]) == {"m": ["death"]}
    study = effects.computed.parts[0].study
    matrix = np.stack([np.ones(study.n_rows), study.values("m")])
    assert (
        errors_of(study.variables["status"], Response.of(study, "status"), matrix, study.weights).coefficients[1] > 0.1
    )


@pytest.mark.parametrize("censored", ["alive", ["alive", "death"]])
def test_curves_rise_from_zero_to_the_effects_at_the_horizon(censored):
    effects = mg.mediate(trial(), **ROLES | {"censored": censored}, **QUICK, reliability={"m": 0.8})
    curves = effects.curves().query("cause == 'relapse'").pivot(index="time", columns="world", values="estimate")
    assert (curves.iloc[0] == 0).all() and (curves.diff().iloc[1:] > 0).all(axis=None)
    risks, last = effects.tidy().query("level == 'risk' and scale == 'difference'").set_index("effect"), curves.iloc[-1]
    for effect, high, low in [("total", 11, 0), ("nde_control", 10, 0), ("nie_control", 1, 0)]:
        one, other = (f"Y({code // 10},{code % 10})" for code in (high, low))
        assert last[one] - last[other] == pytest.approx(risks.loc[effect, "estimate"], abs=0.003)
    assert len(effects.plot_curves().axes) == 1 + (censored == "alive")


def test_a_rare_cause_leaves_the_events_effects_as_they_were():
    data = trial(250, deaths=0.003)
    assert 1 <= (data["status"] == "death").sum() <= 3
    one, other = (
        mg.mediate(data, **ROLES | {"censored": censored}, **QUICK, form="linear").tidy(details=True)
        .query("level == 'risk' and scale == 'difference' and effect in ('nie', 'total')")
        for censored in ("alive", ["alive", "death"])
    )  # fmt: skip
    assert (np.abs(one["estimate"].to_numpy() - other["estimate"]) < 0.5 * other["sd"]).all()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"censored": None, "event": None}, r"likely answer is censored=\['alive'\], event='relapse'"),
        ({"censored": None}, "Which mean censored"),
        ({"event": None}, "Which is the event"),
        ({"censored": ["alive", "daeth"]}, "not a level"),
        ({"censored": "relapse"}, "both as the event and as censored"),
        ({"censored": ["alive", "relapse", "death"], "event": None}, "every level"),
        ({"time": None, "event": None}, "Name its follow-up"),
    ],
)
def test_an_unclear_status_is_asked_about(changes, words):
    with pytest.raises(MedgraphError, match=words):
        build_study(trial(100), ROLES | changes)


def test_a_cause_without_times_is_asked_about():
    data = trial(100)
    with pytest.raises(MedgraphError, match="that cause would be lost"):
        build_study(data.assign(time=data["time"].mask(data["status"] == "death")), ROLES)


def test_censored_settles_two_levels_and_applies_to_the_outcomes_that_have_it():
    data = trial(100).assign(other=np.tile([1, 2], 50), plain=np.tile([0, 1, 1, 0], 25))
    assert build_study(data, COLUMNS | {"outcome": "other", "censored": 2}).variables["other"].levels == (2, 1)
    everyone = build_study(data, COLUMNS | {"outcome": "other", "censored": 0, "event": 2})
    assert everyone.variables["other"].levels == ("censored", 2, 1)
    several = {"outcome": ["status", "plain"], "time": {"status": "time", "plain": "time"}}
    variables = build_study(data, ROLES | several | {"event": {"status": "death"}}).variables
    assert (variables["status"].levels, variables["plain"].levels) == (("alive", "death", "relapse"), (0, 1))


def test_a_rare_cause_is_not_quoted_unless_it_was_named():
    data = trial(100)
    data.loc[:1, "status"] = ["fell off a ladder", "emigrated"]
    given = ROLES | {"censored": ["alive", "emigrated"]}
    study, withheld = withhold(build_study(data, given), given)
    assert set(study.variables["status"].levels) == {"censored", "relapse", "death", "rare level 1"}
    assert levels_used(data, given, study, withheld)["event"] == "relapse"


def test_missing_mediators_are_imputed_with_regard_to_each_cause():
    data = trial(600, on_event=0.6, on_death=-0.6)
    gaps = np.random.default_rng(2).random(600) < np.where(data["status"] == "death", 0.5, 0.1)
    whole, imputed = (
        mg.mediate(own, **ROLES, **QUICK, form="linear")
        .tidy(details=True)
        .query("effect == 'nie' and scale == 'difference'")
        for own in (data, data.assign(m=data["m"].mask(gaps)))
    )
    assert (np.abs(whole["estimate"] - imputed["estimate"]) < imputed["sd"]).all()
