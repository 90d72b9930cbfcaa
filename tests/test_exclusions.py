"""What discovery leaves out: excluded columns, restatements of the outcome, and arms that are not compared."""

from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import pytest

import medgraph as mg
from medgraph.gformula.level_choice import choice_factor
from medgraph.report.notes import all_worded, worded
from medgraph.study.building import build_study
from medgraph.study.rules import _best_cuts

N = 500
ROLES = {"treatment": "a", "outcome": "y"}
X, NOISE, BEFORE = np.random.default_rng(0).normal(size=(3, N))
COIN, SLIPS, GAPS = np.random.default_rng(1).random((3, N)) < [[0.5], [0.01], [0.3]]
LETTERS = np.array(list("qwertyu"))[np.arange(N) // 2 % 7]


def study(data, **roles):
    return build_study(data, ROLES | roles)


def trial(n=N, n_arms=2, seed=0):
    """Arm 1 moves m, and arm 2 moves other. Both lead on to y."""
    a, (m, other, x1, x2, y) = np.arange(n) % n_arms, np.random.default_rng(seed).normal(size=(5, n))
    m, other = m + (a == 1), other + (a == 2)
    return pd.DataFrame({"a": a, "m": m, "other": other, "x1": x1, "x2": x2, "y": y + m + other})


@pytest.mark.parametrize(
    "roles",
    [
        {"candidates": "all", "exclude": "X*"},
        {"candidates": ["m", "other", "x1"], "exclude": ["X1", "x2"]},
        {"order": [["m", "x1"], ["other", "x2"]], "exclude": "x?"},
        {"candidates": ["m", "o*"], "auxiliary": "all", "exclude": ["x*", "y"]},
        {"mediator": ["m", "other"], "candidates": "all", "exclude": "x*"},
    ],
)
def test_an_excluded_column_is_not_read_and_does_not_help(roles):
    data = trial()
    data.loc[:3, ["x1", "y"]] = [-999, np.nan]
    found = study(data, **roles)
    assert (found.roles.candidates, found.helpers, found.set_aside) == (("m", "other"), {}, {})
    assert all_worded(found.notes) == ["Excluded 2 columns from the candidates: x1 and x2."]


@pytest.mark.parametrize(
    ("roles", "words"),
    [
        ({"exclude": "othr"}, "Did you mean 'other'"),
        ({"exclude": "othr*"}, "No column matches.*'other'"),
        ({"exclude": "*"}, "leaves no column"),
        ({"exclude": "m", "mediator": "m"}, "both as mediator and in exclude"),
        ({"exclude": "patient"}, "Is 'patient' the participant"),
    ],
)
def test_mistakes_in_exclude(roles, words):
    with pytest.raises(mg.MedgraphError, match=words):
        study(trial().assign(patient=np.arange(N) // 4), candidates="all", **roles)


def pair(m, y, **columns):
    return pd.DataFrame({"a": np.arange(N) % 2, "before": BEFORE, "m": m, "y": y, **columns})


@pytest.mark.parametrize(
    ("m", "y", "words"),
    [
        (X, X < -1.2, "cutting it gives y"),
        (np.where(GAPS, np.nan, X), (X < -1) ^ SLIPS, "in all but"),
        (np.round(2 * X), X < -1.05, "cutting it gives y"),
        (X, np.digitize(X, [-1, 0, 1]), "cutting it gives y"),
        (X, np.array(["thin", "usual", "heavy"])[np.digitize(X, [-1, 1])], "cutting it gives y"),
        (X, abs(X) > 1.2, "on both sides"),
        (LETTERS, np.isin(LETTERS, ["w", "t"]) ^ SLIPS, "its categories give y"),
        (X > 1, X, "a grouping of y"),
        (np.round(-X / 3, 1), np.exp(X / 3), "a copy of y"),
        (np.where(SLIPS, NOISE, 2.2 * X), X, "a copy of y"),
        (np.round(X - BEFORE, 1), X, "y and before"),
        (X, X - BEFORE, "y and before"),
    ],
    ids=range(12),
)
def test_a_restatement_is_set_aside(m, y, words):
    assert words in worded(study(pair(m, y), candidates="m", baseline="before").set_aside["m"])


@pytest.mark.parametrize(
    ("m", "y"),
    [
        (X, 0.9 * X + 0.436 * NOISE),
        (COIN, 4.13 * COIN + NOISE),
        (2.33 * COIN + NOISE, COIN),
        (COIN ^ (np.arange(N) % 20 == 0), COIN),
        (X, abs(X) + 0.25 * NOISE > 0.8),
        (BEFORE + 1, X / 100),
    ],
    ids=range(6),
)
def test_a_strong_mediator_is_kept(m, y):
    assert not study(pair(m, y), candidates="m", baseline="before").set_aside


def test_chance_separation_is_neither_set_aside_nor_remarked_on():
    values = np.random.default_rng(0).normal(size=(20, 400))
    assert np.any(values[:2].min(axis=0) > values[2:].max(axis=0))
    data = pd.DataFrame(values).add_prefix("g").assign(a=np.arange(20) % 2, y=np.arange(20) < 2)
    found = study(data, candidates="g*", missing_codes=[])
    assert not found.set_aside and not found.notes


def test_the_time_and_status_of_a_survival_outcome():
    days = np.ceil(300 * np.exp(X / 2))
    data = pair(NOISE, COIN, days=days, months=np.round(days / 30.4), state=np.where(COIN, "dead", "alive"))
    assert set(study(data, candidates="all", time="days").set_aside) == {"months", "state"}


def test_a_restatement_hides_no_mediator_imputes_nothing_and_cannot_be_named():
    data = trial().eval("weeks = y").eval("y = 1 * (weeks < 0)")
    data.loc[:20, "m"] = np.nan
    assert mg.discover(data, **ROLES, candidates="all").mediators == ("m",)
    for roles in ({}, {"mediator": "m"}):
        assert "weeks" not in study(data, candidates="all", **roles).widened().columns
    with pytest.raises(mg.MedgraphError, match="'weeks' restates the outcome"):
        study(data, mediator="weeks")


@pytest.mark.parametrize("seed", range(5))
def test_the_best_cuts_are_those_of_a_full_search(seed):
    table, order = np.random.default_rng(seed).integers(5, size=(8, 3)), np.array([2, 0, 1])

    def n_right(cuts):
        return table[np.arange(8), order[np.searchsorted(cuts, np.arange(8), "right")]].sum()

    assert n_right(_best_cuts(table, order)) == max(map(n_right, combinations_with_replacement(range(9), 2)))


@pytest.mark.parametrize(("treated", "mediator"), [(1, "m"), (2, "other")])
def test_treated_gives_the_discovery_of_the_two_arms_alone(treated, mediator):
    data = trial(450, 3)
    roles = ROLES | {"candidates": "all"}
    limited, alone = mg.discover(data, **roles, treated=treated), mg.discover(data[data["a"] != 3 - treated], **roles)
    assert limited.mediators == (mediator,)
    pd.testing.assert_frame_equal(limited.tidy(), alone.tidy())
    assert "leave out the 150 observations in other arms" in limited.summary()


@pytest.mark.parametrize("design", [{"split": 0.5, "id": False}, {"cluster": "unit"}, {"id": "unit"}], ids=str)
def test_the_effects_keep_every_arm(design):
    data = trial(600, 3).assign(unit=np.arange(600) // 3 if "id" in design else np.arange(600) % 60)
    quick = {"replicates": 4, "fractions": 0.5, "delta": None, "draws": 1000, "n_jobs": 1, "form": "linear"}
    result = mg.analyze(data, **ROLES, candidates=["m", "other"], treated=1, **design, **quick)
    assert result.discovery.computed.study.arm_sizes() == dict.fromkeys("01", 100 if "split" in design else 200)
    assert "m" in result.discovery.mediators
    assert list(result.effects.computed.parts[0].study.arm_sizes()) == ["0", "1", "2"]
    assert "only the two arms" in result.summary()


def test_the_factor_counts_independent_levels_and_not_those_that_move_together():
    draws = np.random.default_rng(0).normal(size=(6, 20_000))
    assert choice_factor(draws) == pytest.approx(0.05 / (1 - 0.95 ** (1 / 6)), rel=0.1)  # Sidak's
    assert choice_factor(np.outer([1, 2, -3], draws[0])) == pytest.approx(1, abs=0.01)


def test_the_leading_level_alone_is_widened_in_effects_and_tipping_points():
    data = trial().assign(y=lambda data: np.digitize(data["y"], [-1, 0, 1, 2]))
    effects = mg.mediate(data, **ROLES, mediator="m", draws=1000, n_jobs=1)
    sweep = mg.assess_sensitivity(effects, delta=[0])
    table, (level,) = effects.tidy(details=True), sweep.tipping_points["level"]
    assert set(table.loc[table["interval"] > 0.95, "level"]) == {level}
    assert f"widened for that choice: y = {level}" in effects.summary()
    nie = table[(table["level"] == level) & (table["effect"] == "nie") & (table["scale"] == "difference")].iloc[0]
    at_zero = sweep.computed.by_rho.query("rho == 0").iloc[0]
    assert (at_zero["lower"], at_zero["upper"]) == pytest.approx((nie["lower"], nie["upper"]))
