import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, row, rows, width

import medgraph as mg

FILES = ROOT / "tests" / "files"
TRIAL = pd.read_csv(FILES / "single_paths.csv")
ROLES = {"treatment": "a", "outcome": "y", "baseline": ["z"], "form": "linear", "draws": 1000, "n_jobs": 1}


def chain(data=TRIAL, names=("m1", "m2", "m3"), **more):
    return mg.mediate(data, mediator=list(names), order=list(names), **ROLES | more)


def paths(effects):
    return list(rows(effects, "path")["mediator"])


def test_serial_paths_agree_with_lavaan():
    effects, reference = chain(draws=4000), pd.read_csv(FILES / "single_paths_lavaan.csv")
    assert paths(effects) == list(reference["path"])
    for path, estimate, lower, upper in reference.to_numpy():
        found = row(effects, "path", mediator=path)
        assert found.estimate == pytest.approx(estimate, abs=found.sd / 4)
        assert width(found) == pytest.approx(upper - lower, rel=0.15)
    assert "Path via m1 > m2 > m3 only" in effects.summary()


@pytest.mark.parametrize("more", [{"interaction": True}, {"reliability": {"m1": 0.8}}, {"confounders": ["m3"]}])
def test_the_paths_from_a_mediator_add_up_to_its_effect_in_sequence(more):
    effects = chain(names=("m1", "m2"), **more)
    assert paths(effects) == ["m1", "m1 > m2", "m2"]
    parts = rows(effects, "path")["estimate"].to_numpy()
    assert [parts[:2].sum(), parts[2]] == pytest.approx(list(rows(effects, "sie")["estimate"]))


def test_reliability_moves_the_paths_to_those_of_the_true_score():
    rng = np.random.default_rng(0)
    a, z, first, second, last, error = rng.integers(0, 2, 8000), *rng.standard_normal((5, 8000))
    m1 = a + first
    m2 = 0.8 * m1 + second
    data = pd.DataFrame({"a": a, "z": z, "m1": m1 + 0.7 * error, "m2": m2, "y": 0.6 * m1 + 0.5 * m2 + last})
    effects = chain(data, ("m1", "m2"), reliability={"m1": 1.25 / 1.74})
    assert list(rows(effects, "path")["estimate"]) == pytest.approx([0.6, 0.4, 0], abs=0.06)


@pytest.mark.parametrize(
    ("data", "terms", "identified"),
    [
        (TRIAL, {"y": ["a", "spline(m1)", "spline(m2)", "z:m1", "z"]}, True),
        (TRIAL.assign(m2=1 * (TRIAL["m2"] > 0.5)), None, True),
        (TRIAL, {"y": ["a", "m1", "m2", "m1:m2"]}, False),
        (TRIAL.assign(y=1 * (TRIAL["y"] > 1)), None, False),
    ],
)
def test_paths_are_left_out_where_the_outcome_meets_two_values_of_a_mediator(data, terms, identified):
    effects = chain(data, ("m1", "m2"), terms=terms)
    assert paths(effects) == (["m1", "m1 > m2", "m2"] if identified else ["m2"])
    assert ("not identified" in effects.summary()) != identified


def test_a_curve_in_the_last_mediator_joins_the_paths_into_it():
    found = paths(chain(terms={"y": ["a", "m1", "m2", "spline(m3)"]}))
    assert "m1" in found
    assert "m1 > m3" not in found


def test_mediators_that_form_no_chain_have_no_paths():
    assert not paths(mg.mediate(TRIAL, mediator=["m1", "m2", "m3"], order=[["m1", "m2"], "m3"], **ROLES))
