import numpy as np
import pandas as pd
import pytest
from helpers import HIV_ROLES, expanded, linear_trial
from hypothesis import given
from hypothesis import strategies as st

import medgraph as mg
from medgraph.core import limits
from medgraph.core.arrays import group_rows
from medgraph.report.notes import worded
from medgraph.study.building import build_study


@given(st.integers(0, 10**6), st.integers(1, 70))
def test_rows_group_as_numpy_groups_them(seed, n_columns):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(-1, 3, (12, n_columns))[rng.integers(0, 12, 40)]
    example, kind = group_rows([column.astype(rng.choice([np.int16, float])) for column in matrix.T], 40)
    distinct, expected = np.unique(matrix, axis=0, return_inverse=True)
    np.testing.assert_array_equal(matrix[example], distinct)
    np.testing.assert_array_equal(kind, expected)


def test_counts_and_shuffled_rows_are_one_study(hiv):
    hiv.loc[3, "SSC-W"] = np.nan
    rows = expanded(hiv).sample(frac=1, random_state=1)
    assert build_study(rows, HIV_ROLES | {"count": None}).fingerprint() == build_study(hiv, HIV_ROLES).fingerprint()


def test_types_follow_the_stated_rule():
    columns = {
        "two": [0.5, 7] * 12,
        "three": [1, 2, 3] * 8,
        "eight": list(range(8)) * 3,
        "halves": [1, 1.5, 2] * 8,
        "text": list("abc") * 8,
        "flag": [True, False] * 12,
    }
    assert mg.inspect_data(pd.DataFrame(columns))["type"].tolist() == [
        "binary",
        "ordinal",
        "continuous",
        "continuous",
        "nominal",
        "binary",
    ]


@pytest.mark.parametrize(
    "arms", [("Placebo", "Active"), ("usual care", "CBT"), ("no", "yes"), ("Control", "Aspirin"), (False, True), (1, 2)]
)
def test_the_control_arm_is_the_one_that_a_reader_would_take(arms):
    data = linear_trial(30).assign(a=lambda frame: np.array(arms)[frame["a"]])
    assert build_study(data, {"treatment": "a"}).contrasts[0].label == f"{arms[1]} vs {arms[0]}"
    assert (
        build_study(data, {"treatment": "a", "control": str(arms[1])}).contrasts[0].label == f"{arms[0]} vs {arms[1]}"
    )


def test_a_pattern_sets_aside_what_cannot_mediate():
    data = linear_trial(60)
    data = data.assign(
        record=np.arange(60),
        remark=[f"note {n}" for n in range(60)],
        same=1,
        group=data["a"].map({0: "x", 1: "w"}),
        dose=data["m"] * data["a"],
        sessions=data["m"].where(data["a"] == 1),
        rare=data["m"].where(data.index < 20),
        seen=pd.date_range("2020", periods=60),
    )
    study = build_study(data, {"treatment": "a", "outcome": "y", "candidates": "all", "baseline": "z"})
    assert study.roles.candidates == ("m",)
    words = {
        "record": "identifier",
        "remark": "free text",
        "same": "constant",
        "group": "copy",
        "dose": "constant in the arm a = 0",
        "sessions": "absent in the arm a = 0",
        "rare": "mostly missing",
        "seen": "dates",
    }
    assert set(study.set_aside) == set(words)
    assert all(words[name] in worded(reason) for name, reason in study.set_aside.items())


def test_missing_codes_are_declared_or_denied():
    data = linear_trial(40)
    data.loc[:2, "m"] = -99
    with pytest.raises(mg.MedgraphError, match="'m' holds -99"):
        build_study(data, {"treatment": "a", "types": {"m": "continuous"}})
    assert build_study(data, {"treatment": "a", "missing_codes": [-99]}).missing_counts["missing"].sum() == 3
    assert build_study(data, {"treatment": "a", "missing_codes": {"m": []}}).columns["m"].min() == -99


def test_a_code_for_one_column_leaves_the_others_checked():
    data = linear_trial(40)
    data.loc[0, "m"], data.loc[1, "y"] = -99, 999
    with pytest.raises(mg.MedgraphError, match="'y' holds 999"):
        build_study(data, {"treatment": "a", "missing_codes": [-99]})


def test_an_unclear_survival_event_is_asked_for():
    data = linear_trial(40).assign(t=1.0, y=["relapse", "remission"] * 20)
    with pytest.raises(mg.MedgraphError, match="is the event"):
        build_study(data, {"treatment": "a", "outcome": "y", "time": "t", "candidates": "m"})


@pytest.mark.parametrize(
    ("limit", "value"),
    [
        ("ROWS", 50),
        ("COLUMNS", 3),
        ("VALUES", 100),
        ("OBSERVATIONS", 1000),
        ("LEVELS", 3),
        ("ARMS", 1),
        ("LOGLINEAR_VARIABLES", 3),
    ],
)
def test_limits_are_refused(hiv, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(mg.MedgraphError, match="limit"):
        mg.discover(hiv, **HIV_ROLES)
