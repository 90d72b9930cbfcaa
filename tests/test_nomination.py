import gc
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import QUICK, SHARED, linear_trial, needs_shared, row
from nomination import ROLES, study
from scipy import stats

import medgraph as mg
from medgraph.core import limits
from medgraph.discovery.joint_tests import JointTests
from medgraph.regression.fitting import WeightedDesign
from medgraph.report.folder import FIGURES
from medgraph.report.outline_mediation import outline
from medgraph.report.page import report_page
from medgraph.report.tables import csv_tables
from medgraph.study.study import Study


@pytest.mark.parametrize("seed", range(10))
def test_q_values_are_those_of_the_slow_definition(seed):
    rng = np.random.default_rng(seed)
    pairs = np.round(rng.random((2, 40)) ** rng.integers(1, 9), 3)  # with ties
    larger, smaller = pairs.max(axis=0), pairs.min(axis=0)
    slow = [min(1, *(t * (smaller <= t).sum() / (larger <= t).sum() for t in larger[larger >= p])) for p in larger]
    tests = JointTests(range(40), *pairs, 40)
    np.testing.assert_allclose(tests.q_values, slow)
    assert (JointTests(range(40), *pairs, 4000).q_values >= tests.q_values).all()


def test_where_every_candidate_is_moved_they_are_benjamini_and_hochbergs():
    p_values = np.random.default_rng(0).random(50) ** 3
    np.testing.assert_allclose(
        JointTests(range(50), np.zeros(50), p_values, 50).q_values, stats.false_discovery_control(p_values)
    )


def test_many_candidates_are_nominated_by_their_q_values_in_subsamples_too():
    data, truth = study(np.random.default_rng(0), 500, 100, 4, 6, (0.5, 0.3))
    stability = mg.assess_stability(data, **ROLES, fractions=[1.0], replicates=1, n_jobs=1)
    found, table = stability.discovery, stability.screening()
    assert set(found.mediators) == set(table["candidate"][table["q_value"] <= 0.05]) >= truth
    assert set(table["candidate"][table["stability"] == 1]) == set(found.mediators)
    assert "false discovery rate of 5%" in found.summary()
    assert "false discovery" not in mg.discover(data.iloc[:, -22:], **ROLES).summary()


def test_a_shortlist_answers_for_every_candidate(monkeypatch):
    data, truth = study(np.random.default_rng(3), 300, 8, 3, 0, (0.35, 0.2))
    assert set(mg.discover(data, **ROLES).mediators) & truth
    monkeypatch.setattr(Study, "n_left_out", 500_000 - 8)
    found = mg.discover(data, **ROLES)
    assert found.mediators == found.possible_mediators == () and "500,000 candidates" in found.summary()


def test_a_declared_route_counts_among_many():
    rng = np.random.default_rng(0)
    data, _ = study(rng, 400, 24, 0, 0, (0, 0))
    data["c0"] += data["a"]
    data["c1"] += 0.7 * data["c0"]
    data["y"] += 0.5 * data["c1"]
    assert {"c0", "c1"} & set(mg.discover(data, **ROLES).mediators) == {"c1"}
    assert {"c0", "c1"} <= set(mg.discover(data, **ROLES, order=["c0", "c1"]).mediators)


def with_exact_paths(n, first_t, second_t):
    """The t statistics of the two paths are these."""
    rng, a = np.random.default_rng(0), np.arange(n) % 2
    _, arm, own, error, noise = (
        np.linalg.qr(np.column_stack([np.ones(n), a, rng.standard_normal((n, 3))]))[0].T * n**0.5
    )
    m = own + first_t / (n - 2) ** 0.5 * np.abs(arm) * (2 * a - 1)
    return pd.DataFrame({"a": a, "m": m, "noise": noise, "y": error + second_t / (n - 3) ** 0.5 * m})


def test_a_possible_mediator_has_its_effect_apart():
    data = with_exact_paths(400, 6, 2.2)
    result = mg.analyze(data, **ROLES, **QUICK, form="linear", n_jobs=1)
    assert (result.mediators, result.discovery.possible_mediators) == ((), ("m",))
    assert result.tidy()["effect"].tolist() == ["total"] and result.possible.level == pytest.approx(0.975)
    product = smf.ols("m ~ a", data).fit().params["a"] * smf.ols("y ~ a + m", data).fit().params["m"]
    assert row(result.possible, "nie").estimate == pytest.approx(product, rel=0.1)
    assert result.screening["p_value"][0] == pytest.approx(2 * stats.t.sf(2.2, 397), rel=0.05)
    assert json.loads(result.to_json())["possible"]["mediators"] == ["m"]
    assert set(csv_tables(result.computed)["possible_effects"]["verdict"]) == {"possible mediator"}
    assert "Possible, not nominated" in result.summary() and "did not nominate" in result.possible.summary()
    assert "Possible, not nominated" in report_page(outline(result.computed), dict.fromkeys(FIGURES, b"<svg/>"))


def test_only_a_near_miss_is_listed():
    assert "Nearest miss: m (" in mg.discover(with_exact_paths(400, 6, 1.8), **ROLES).summary()
    assert "Nearest" not in mg.discover(with_exact_paths(400, 6, 1.0), **ROLES).summary()


def test_the_detectable_effect_is_the_normal_theorys_in_the_outcomes_units():
    data = with_exact_paths(2000, 0, 0)
    found = mg.discover(data.assign(y=10 * data["y"]), **ROLES).to_dict()["detectable"]
    z = np.log(2000) ** 0.5 + stats.norm.ppf(0.8**0.5)
    assert found["standardised"] == pytest.approx(2 * z**2 / 2000, rel=0.02)
    assert found["difference"] == pytest.approx(10 * found["standardised"])


def test_beyond_the_limit_the_strongest_mediators_are_estimated(monkeypatch):
    monkeypatch.setattr(limits, "MEDIATORS", 2)
    data, _ = study(np.random.default_rng(1), 400, 3, 3, 0, (0.8, 0.5))
    result = mg.analyze(data, **ROLES, **QUICK, form="linear", n_jobs=1)
    through = result.tidy().query("effect == 'iie'")["mediator"]
    assert len(result.mediators) == 3 and set(through) == set(result.screening.nsmallest(2, "p_value")["candidate"])
    assert "the 2 with the smallest p-values" in result.summary()


def test_an_undirected_graph_has_empty_columns():
    found = mg.discover(linear_trial(), treatment="a", baseline=["z"])
    assert found.tidy()[["p_value", "q_value"]].isna().all(axis=None) and found.possible_mediators == ()


@needs_shared
def test_the_framing_experiment_has_possible_mediators():
    roles = {"treatment": "treat", "candidates": ["emo", "p_harm"], "baseline": ["age", "educ", "gender", "income"]}
    found = mg.discover(mg.read_data(SHARED / "data" / "framing.csv"), **roles, outcome="cong_mesg")
    table = found.tidy().set_index("candidate")
    assert set(found.possible_mediators) == set(table.index[table["p_value"] < 0.05]) != set()


def test_chance_links_do_not_snowball_in_a_small_wide_study():
    draws = [study(np.random.default_rng(seed), 30, 300, 0, 20, (2, 0))[0] for seed in range(25)]
    chosen = [len(mg.discover(data, **ROLES, form="linear").computed.chain.outcome.chosen) for data in draws]
    assert np.mean(chosen) < 0.25


def test_a_subsample_is_freed_without_the_garbage_collector():
    """The command seldom collects, so a reference cycle would keep every subsample's design."""

    def n_designs():
        return sum(type(each) is WeightedDesign for each in gc.get_objects())

    finder = mg.discover(study(np.random.default_rng(0), 200, 30, 2, 2, (1, 1))[0], **ROLES).computed.finder
    finder.findings(np.ones((1, 200)))
    gc.collect()
    gc.disable()
    try:
        before = n_designs()
        finder.findings(np.ones((5, 200)))
        assert n_designs() == before
    finally:
        gc.enable()
