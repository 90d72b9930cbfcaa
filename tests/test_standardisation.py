"""The averaging alone, against slow twins that take the same posterior draws."""

import numpy as np
import pandas as pd
import pytest
import several_mediators
from helpers import linear_trial, row, rows, width
from scipy.special import expit
from trials import family_trial, mixed_trial

import medgraph as mg
from medgraph.core.options import EffectOptions
from medgraph.gformula.estimate import run_gformula
from medgraph.gformula.evaluation import Evaluator, Rows
from medgraph.gformula.plain import plain_means
from medgraph.gformula.worlds import noises
from medgraph.study.building import build_study


def coefficient_draws(effects, name):
    array = effects.to_arviz()["posterior"][f"model of {name}"]
    return dict(
        zip(array[f"model of {name} term"].values, array.values.reshape(-1, array.shape[2]).T[:, :, None], strict=True)
    )


def test_sampled_rows_give_the_draws_of_all_rows():
    rng = np.random.default_rng(1)
    data = (
        linear_trial(600, through=1.5)
        .eval("y = y + 2 * z")
        .assign(y=lambda frame: (rng.logistic(size=600) < frame["y"] - 3) * 1)
    )
    effects = mg.mediate(data, treatment="a", mediator="m", outcome="y", baseline=["z"], draws=1000)
    m, y = coefficient_draws(effects, "m"), coefficient_draws(effects, "y")
    z, (nodes, weights) = data["z"].to_numpy(), np.polynomial.hermite_e.hermegauss(30)

    def risks(arm, other):
        values = (m["Intercept"] + m["z"] * z + m["a[1]"] * other + m["residual SD"] * node for node in nodes)
        return sum(
            weight * expit(y["Intercept"] + y["z"] * z + y["a[1]"] * arm + y["m"] * value)
            for weight, value in zip(weights / weights.sum(), values, strict=True)
        )

    slow = ((risks(1, 1) - risks(1, 0)) * rng.dirichlet(np.ones(600), 1000)).sum(axis=1)
    fast = effects.draws["nie_treated"].iloc[:, 0]
    assert fast.mean() == pytest.approx(slow.mean(), abs=0.03 * slow.std())
    assert fast.std() == pytest.approx(slow.std(), rel=0.025)
    assert np.corrcoef(fast, slow)[0, 1] > 0.93  # the rest is the two bootstraps' own noise


@pytest.mark.parametrize("n", [300, 6000])
def test_the_bootstrap_adds_the_variance_of_a_mean(n):
    """With a tiny residual, nearly all of the total's uncertainty is that of the covariate's mean."""
    rng = np.random.default_rng(0)
    a, z = rng.integers(0, 2, n), rng.standard_normal(n)
    m = z + 0.02 * rng.standard_normal(n)
    data = pd.DataFrame({"a": a, "z": z, "m": m, "y": 2 * a * m + 0.02 * rng.standard_normal(n)})
    effects = mg.mediate(data, treatment="a", mediator="m", outcome="y", baseline=["z"], interaction=True)
    assert row(effects, "total").sd == pytest.approx(2 * z.std() / np.sqrt(n), rel=0.05)


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize("order", [None, ["m1", "m2"]])
def test_each_mediators_effect_with_a_confounder_that_treatment_moves(is_binary, order):
    data = several_mediators.trial(is_binary, 5000, np.random.default_rng(1))
    effects = mg.mediate(data, **several_mediators.ROLES, order=order, draws=1000)
    kind = "sie" if order else "iie"
    for name in ("m1", "m2"):
        found = row(effects, kind, mediator=name)
        assert abs(found.estimate - several_mediators.truth(is_binary, 200_000)[kind, name]) < 3 * found.sd
    parts = rows(effects, kind)["estimate"].sum() + row(effects, "nde").estimate + row(effects, "remainder").estimate
    assert parts == pytest.approx(row(effects, "total").estimate)


def test_simulated_discrete_mediators_give_the_exact_sums():
    rng = np.random.default_rng(0)
    a = rng.integers(0, 2, 800)
    m1 = (rng.logistic(size=800) < a - 0.5) * 1
    m2 = (rng.logistic(size=800) < a + 1.5 * m1 - 1) * 1
    data = pd.DataFrame({"a": a, "m1": m1, "m2": m2, "y": (rng.logistic(size=800) < m1 + 1.5 * m2 - 1.5) * 1})
    effects = mg.mediate(data, treatment="a", mediator=["m1", "m2"], outcome="y", draws=1000)
    draws = {name: coefficient_draws(effects, name) for name in ("m1", "m2", "y")}

    def chance(name, value, **given):
        risk = expit(
            draws[name]["Intercept"] + sum(draws[name][f"{cause}[1]"] * level for cause, level in given.items())
        )
        return risk if value else 1 - risk

    def second_margin(value, arm):
        return sum(chance("m1", first, a=arm) * chance("m2", value, a=arm, m1=first) for first in (0, 1))

    def through_second(arm):
        return sum(
            chance("m1", first, a=arm)
            * (second_margin(second, 1) - second_margin(second, 0))
            * chance("y", 1, a=arm, m1=first, m2=second)
            for first in (0, 1)
            for second in (0, 1)
        )

    exact, found = (through_second(0) + through_second(1)) / 2, row(effects, "iie", mediator="m2")
    assert found.estimate == pytest.approx(exact.mean(), abs=0.05 * exact.std())
    assert found.sd == pytest.approx(exact.std(), rel=0.03)


def test_separately_equals_one_call_each():
    data = linear_trial(150).assign(other=np.random.default_rng(5).standard_normal(150))
    roles = {"treatment": "a", "outcome": "y", "draws": 1000}
    both = mg.mediate(data, **roles, mediator=["m", "other"], separately=True)
    for name in ("m", "other"):
        assert width(row(both, "nie", mediator=name)) == width(row(mg.mediate(data, **roles, mediator=name), "nie"))


def estimated(data, mediator, horizon=None, interaction=False, form="linear", **roles):
    options = EffectOptions(form=form, draws=1000, horizon=horizon, interaction=interaction)
    return run_gformula(build_study(data, roles | {"mediator": mediator}), options)


def some_draws(estimate, step):
    draws = estimate.unpack([posterior.free[::step] for posterior in estimate.posteriors])
    study = estimate.study
    return draws, Rows(
        {name: study.values(name) for name in study.columns if name in {*study.roles.baseline, *study.exposures}},
        np.zeros(study.n_rows),
    )


@pytest.mark.parametrize("order", [None, [["c0"], ["c1", "c2"], ["c3", "c4"]]])
def test_shared_values_and_partial_sums_change_no_digit_of_the_plain_evaluator(order, monkeypatch):
    monkeypatch.setattr(Evaluator, "is_additive", False)  # which would use other random numbers
    data, roles = mixed_trial(400, 6, np.random.default_rng(0))
    data["days"] = np.random.default_rng(1).uniform(1, 2, 400)
    more = {"confounders": "c5", "order": order, "offset": {"c4": "days"}}
    estimate = estimated(data, ["c0", "c1", "c2", "c3", "c4"], interaction=True, **roles, **more)
    (draws, every_row), evaluator = some_draws(estimate, 200), estimate.evaluator
    uniforms = np.random.default_rng(2).random((len(evaluator.noises), 400))
    by_noise = dict(zip(evaluator.noises, uniforms[:, None, None], strict=True))
    plain = plain_means(estimate.models, draws.parameters, estimate.plan.worlds, estimate.study, by_noise)
    np.testing.assert_allclose(evaluator.means(draws, every_row, 1, uniforms), plain, atol=1e-10)


def test_compiled_terms_and_a_looked_up_factor_change_no_digit_of_the_plain_evaluator():
    data, roles = mixed_trial(600, 5, np.random.default_rng(0))
    data["site"] = [f"site {place % 15}" for place in range(600)]
    data["y"] = np.array(["north", "south", "west"])[np.digitize(data["y"], data["y"].quantile([0.3, 0.6]))]
    given = roles | {"mediator": ["c0", "c1", "c2", "c3"], "baseline": ["z1", "site"]}
    terms = {"outcome": ["a", "site", "z1", "spline(c0)", "c1", "c2", "c3", "c2:c3", "a:c2", "a:z1", "c0:z1"]}
    estimate = run_gformula(build_study(data, given), EffectOptions(draws=1000, terms=terms))
    (draws, every_row), evaluator = some_draws(estimate, 200), estimate.evaluator
    layout = evaluator.layouts[estimate.models[-1]]
    assert layout.is_compiled
    assert layout.wide is not None
    uniforms = np.random.default_rng(2).random((len(evaluator.noises), 600))
    by_noise = dict(zip(evaluator.noises, uniforms[:, None, None], strict=True))
    plain = plain_means(estimate.models, draws.parameters, estimate.plan.worlds, estimate.study, by_noise)
    np.testing.assert_allclose(evaluator.means(draws, every_row, 1, uniforms), plain, atol=1e-10)


@pytest.mark.parametrize(
    ("mediator", "outcome"),
    [
        ("continuous", "survival"),
        ("binary", "count"),
        ("ordinal", "nominal"),
        ("nominal", "binary"),
        ("count", "ordinal"),
    ],
)
def test_nodes_give_the_means_of_the_plain_evaluator(mediator, outcome):
    data, roles = family_trial(mediator, outcome, 60, np.random.default_rng(0))
    estimate = estimated(data, **roles)
    draws, every_row = some_draws(estimate, 500)
    grid = np.broadcast_to((np.arange(3000)[:, None, None] + 0.5) / 3000, (3000, 1, 60))
    by_noise = dict.fromkeys(noises(estimate.models, estimate.plan.worlds), grid)
    plain = plain_means(estimate.models, draws.parameters, estimate.plan.worlds, estimate.study, by_noise)
    np.testing.assert_allclose(estimate.evaluator.means(draws, every_row, 20, np.empty((0, 0))), plain, atol=1e-3)


def test_a_confounder_between_two_mediators_passes_on_the_firsts_effect():
    """a -> m1 -> l -> m2 -> y and l -> y: the effect through m1 is 0.7 x 0.6 x (1 + 0.5 x 0.4)."""
    rng, n = np.random.default_rng(0), 6000
    a, noise = rng.integers(0, 2, n), rng.standard_normal((4, n))
    m1 = 0.7 * a + noise[0]
    between = 0.6 * m1 + noise[1]
    m2 = 0.5 * a + 0.5 * between + noise[2]
    data = pd.DataFrame({"a": a, "m1": m1, "l": between, "m2": m2, "y": between + 0.4 * m2 + noise[3]})
    study = build_study(data, {"treatment": "a", "outcome": "y", "order": ["m1", "l", "m2"]})
    estimate = run_gformula(study.with_roles(candidates=("m1", "m2"), confounders=("l",)), EffectOptions(draws=1000))
    assert [model.name for model in estimate.models] == ["m1", "l", "m2", "y"]
    found = {key.mediator: draws for key, draws in estimate.draws.items() if key.effect == "sie"}
    for name, truth in {"m1": 0.504, "m2": 0.2}.items():
        assert abs(found[name].mean() - truth) < 3 * found[name].std()


def test_a_linear_chains_effects_are_the_products_of_its_coefficients():
    data = linear_trial(200).assign(other=lambda frame: frame["m"] + np.random.default_rng(5).standard_normal(200))
    roles = {"treatment": "a", "outcome": "y", "baseline": "z", "mediator": ["m", "other"]}
    effects = mg.mediate(data, **roles, form="linear", draws=1000)
    m, other, y = (coefficient_draws(effects, name) for name in ("m", "other", "y"))
    through = m["a[1]"] * y["m"] + (other["a[1]"] + m["a[1]"] * other["m"]) * y["other"]
    np.testing.assert_allclose(effects.draws["nie"], through, atol=1e-9)
    assert effects.computed.parts[0].evaluator.is_linear
    curved = mg.mediate(data, **roles, terms={"outcome": ["a", "m", "other", "m:other"]}, draws=1000)
    assert not curved.computed.parts[0].evaluator.is_linear


def test_one_copy_serves_an_additive_outcome_and_leaves_no_remainder(monkeypatch):
    data, roles = mixed_trial(400, 6, np.random.default_rng(0))
    estimate = estimated(data, ["c0", "c1", "c2"], interaction=True, **roles, confounders="c5")
    assert estimate.evaluator.is_additive
    monkeypatch.setattr(Evaluator, "is_additive", False)
    apart, _ = estimate.standardise([posterior.free for posterior in estimate.posteriors])
    for key, draws in estimate.draws.items():
        if key.effect in ("nie", "nde", "iie", "total"):
            assert draws.mean() == pytest.approx(apart[key].mean(), abs=0.05 * draws.std())
            assert draws.std() == pytest.approx(apart[key].std(), rel=0.04)
        assert key.effect != "remainder" or not draws.any()
