import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import QUICK, ROLES, ROOT, linear_trial, row
from hypothesis import given
from hypothesis import strategies as st

import medgraph as mg
from medgraph import MedgraphError
from medgraph.cli.main import main
from medgraph.families import family_for
from medgraph.families.family import Response
from medgraph.regression.design import design, main_term, nested_terms, study_design
from medgraph.regression.model import Model
from medgraph.regression.terms.log import Log
from medgraph.regression.terms.product import Product
from medgraph.study.building import build_study


def study_of(seed):
    rng = np.random.default_rng(seed)
    data = linear_trial(200, seed).eval("m = 40 * exp(m / 2)\nz = 50 + 10 * z")
    data = data.assign(a=rng.integers(0, 3, 200), grade=rng.integers(1, 5, 200), times=rng.integers(1, 4, 200))
    roles = {"treatment": "a", "outcome": "y", "baseline": ["z", "grade"], "count": "times"}
    return data, build_study(data, roles | {"mediator": "m"})


@given(st.integers(0, 1000))
def test_coefficients_come_back_to_the_scale_of_the_data(seed):
    data, study = study_of(seed)
    arm, age, log = main_term(study, "a"), main_term(study, "z"), Log.of(study, "m")
    family = family_for(study.variables["y"], Response.of(study, "y"), study.weights)
    model = Model(family, (arm, age, log, Product(arm, log), Product(age, log)), "outcome")
    root = np.sqrt(study.weights)
    fitted = np.linalg.lstsq((model.design(study) * root).T, family.observed(Response.of(study, "y")).y * root)[0]
    found = {term: values.item() for (_, term), values in model.reported(np.append(fitted, 0)[None]).items()}
    expected = smf.wls("y ~ C(a) * np.log(m) + z * np.log(m)", data, weights=data["times"]).fit().params
    expected.index = expected.index.str.replace("C(a)[T.", "a[").str.replace("np.", "")
    assert {term: found[term] for term in expected.index} == pytest.approx(expected.to_dict(), rel=1e-6, abs=1e-8)


def test_counterfactual_rows_keep_the_studys_encoding():
    study = study_of(0)[1]
    arm, log = main_term(study, "a"), Log.of(study, "m")
    terms, treated = [arm, log, Product(arm, log)], study.values("a") == 2
    values = {"a": np.full((1, 1), 2.0), "m": np.tile(study.values("m")[treated], (3, 1))}
    for copy in design(terms, values, intercept=True).swapaxes(0, 1):
        np.testing.assert_allclose(copy, study_design(terms, study, intercept=True)[:, treated])


def test_an_ordinal_score_and_its_rest_span_the_factor():
    study = study_of(0)[1]
    nested, factor = study_design(nested_terms(study, "grade"), study), study_design([main_term(study, "grade")], study)
    assert len(nested) == np.linalg.matrix_rank(np.vstack([nested, factor])) == 3


def test_weights_move_the_fit_and_leave_the_sample_size():
    study = study_of(0)[1]
    older = study.values("z") > 50
    weighted = replace(study, weights=study.weights * np.where(older, 1000, 1e-9))
    assert weighted.n == study.n and weighted.rows(older).n == study.counts[older].sum()
    mean = np.average(study.values("z")[older], weights=study.counts[older])
    assert main_term(weighted, "z").center.item() == pytest.approx(mean)


def test_a_log_of_zero_is_refused():
    with pytest.raises(MedgraphError, match="above zero"):
        Log.of(study_of(0)[1], "y")


def test_a_new_kind_of_term_takes_one_file(tmp_path):
    shutil.copytree(ROOT / "medgraph", tmp_path / "medgraph")
    (tmp_path / "medgraph/regression/terms/root.py").write_text("""from medgraph.regression.terms.term import Basis

class Root(Basis):
    function = "root"

    def raw(self, values):
        return values[None] ** 0.5
""")
    data = linear_trial(400).eval("z = exp(z)\ny = y + 3 * z ** 0.5")
    data.to_csv(tmp_path / "trial.csv", index=False)
    words = "mediate trial.csv --treatment a --mediator m --outcome y --baseline z --form linear --draws 1000 --json"
    command = [sys.executable, "-m", "medgraph", *words.split(), "--terms", "outcome=a,m,root(z),m:root(z)"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    found = pd.DataFrame(json.loads(printed)["coefficients"]).query("model == 'y'")
    assert_as_least_squares(found, "y ~ a + m * np.sqrt(z)", data, {"np.sqrt": "root"})


def assert_as_least_squares(coefficients, formula, data, spellings=None):
    fit = smf.ols(formula, data).fit()
    found = coefficients.set_index(coefficients["term"].str.replace("a[1]", "a"))["estimate"].drop("residual SD")
    assert len(found) == len(fit.params)
    for term, value in fit.params.items():
        name = term
        for theirs, ours in (spellings or {"np.": ""}).items():
            name = name.replace(theirs, ours)
        assert found[name] == pytest.approx(value, abs=0.15 * fit.bse[term]), term


def fitted(data, terms, **more):
    return mg.mediate(data, **ROLES | {"draws": 1000, "form": "linear"} | more, terms=terms)


def positive_trial():
    return linear_trial(500).eval("m = exp(m / 2)\nz = 50 + 10 * z\ny = y + 0.3 * a * m")


@pytest.mark.parametrize(
    "terms",
    [["a", "log(m)", "z", "a:m"], ["m", "z", "a:m"], ["a:m", "z"], ["a", "m", "a:m", "m:z"], ["a", "m", "z", "z:m"]],
    ids=" ".join,
)
def test_a_product_is_the_raw_one_whichever_main_terms_stand_beside_it(terms):
    data = positive_trial()
    found = fitted(data, {"outcome": terms}, draws=4000).coefficients().query("model == 'y'")
    assert_as_least_squares(found, "y ~ " + " + ".join(terms).replace("log", "np.log"), data)


def test_the_effects_of_a_product_without_its_main_term():
    data = linear_trial(600).eval("m = m + 3\ny = y + 0.4 * a * m")
    effects = fitted(data, {"outcome": ["a", "z", "a:m"]})
    slope, moved = smf.ols("y ~ a + z + a:m", data).fit().params["a:m"], smf.ols("m ~ a + z", data).fit().params["a"]
    assert row(effects, "nie_treated").estimate == pytest.approx(slope * moved, abs=0.01)
    assert row(effects, "nie_control").estimate == pytest.approx(0, abs=1e-9)
    assert "Indirect, in the treated" in effects.summary()


@pytest.mark.parametrize("form", ["linear", "adaptive"])
@pytest.mark.parametrize("outcome", ["y", "event"])
@pytest.mark.parametrize(
    ("terms", "zero"),
    [
        ({"outcome": ["a", "z"]}, "nie"),
        ({"outcome": ["m", "z"]}, "nde"),
        ({"mediator": ["z"]}, "nie"),
        ({"mediator": []}, "nie"),
        ({"outcome": ["z"]}, "total"),
        ({"outcome": []}, "total"),
    ],
    ids=str,
)
def test_a_path_that_is_left_out_is_zero_and_said_to_be(terms, zero, outcome, form):
    data = linear_trial(400).assign(event=lambda data: data["y"] > 0.5)
    effects = fitted(data, terms, outcome=outcome, form=form)
    assert row(effects, zero)[7:10] == pytest.approx((0, 0, 0), abs=1e-9)
    assert "zero by assumption" in effects.summary() and "nan" not in effects.summary()
    sensitivity = mg.assess_sensitivity(effects, delta=[0, 0.5])
    for result in (effects, sensitivity):
        assert result.summary() and result.to_json() and result.plot()
    assert effects.plot_fits()


def test_names_may_hold_the_signs_of_the_notation(tmp_path, capsys):
    names = {"a": "arm: new", "m": "sleep (h, nightly)", "z": "log(age)"}
    data = positive_trial()
    data.rename(columns=names).to_csv(tmp_path / "trial.csv", index=False)
    words = ["--treatment", names["a"], "--candidates", names["m"], "--baseline", names["z"], "--outcome", "y"]
    terms = "Y=ARM: NEW,log(sleep (h, nightly)),spline(log(age)),arm: new:sleep (h, nightly)"
    quick = ["--replicates", "0", "--draws", "1000", "--delta", "--json", "--quiet"]
    assert (
        main(["run", str(tmp_path / "trial.csv"), *words, "--terms", terms, *quick, "--out", str(tmp_path / "o")]) == 0
    )
    first = json.loads(capsys.readouterr().out)
    assert first["effects"]["forms"][-1]["terms"].split(" + ") == [
        "arm: new", "log(sleep (h, nightly))", "log(age)", "spline(log(age))", "arm: new:sleep (h, nightly)",
    ]  # fmt: skip
    assert main(["run", str(tmp_path / "o" / "study.toml"), "--json", "--quiet"]) == 0
    assert json.loads(capsys.readouterr().out) == first


@pytest.mark.parametrize(
    ("terms", "more", "words"),
    [
        (["a", "m"], {}, "dictionary by model"),
        ({"outcom": ["a"]}, {}, "no model. Did you mean 'outcome'"),
        ({"outcome": ["a", 3]}, {}, "list of texts"),
        ({"outcome": ["a:log(zz)"]}, {}, "No column 'zz'.*Did you mean 'z'"),
        ({"outcome": ["splin(z)"]}, {}, "no function 'splin'. Did you mean 'spline'"),
        ({"outcome": ["a + m"]}, {}, "one by one"),
        ({"outcome": ["print('run')"]}, {}, "cannot be read"),
        ({"outcome": ["a:m:z"]}, {}, "two columns, and no more"),
        ({"outcome": ["m:m"]}, {}, "by itself"),
        ({"outcome": ["a:m", "M:a"]}, {}, "'a:m' twice"),
        ({"mediator": ["a", "y"]}, {}, "'y' comes after it"),
        ({"m": ["a", "m"]}, {}, "its own response"),
        ({"outcome": []}, {"outcome": "grade"}, "at least one term"),
        ({"outcome": ["spline(a)"]}, {}, "a number with several values"),
        ({"outcome": ["a", "m"]}, {"interaction": True}, "hold no product"),
        ({"outcome": ["a", "m", "m:a"]}, {"interaction": False}, "hold a product"),
        ({"outcome": ["a", "log(m)"]}, {"mediator_value": 0}, "not defined where 'm' is 0"),
        ({"outcome": ["a", "m"]}, {"priors": {"outcome": {"scale": {"a:m": 1}}}}, "no single term 'a:m'"),
    ],
)
def test_a_mistake_in_the_terms_is_named(terms, more, words):
    with pytest.raises(MedgraphError, match=words):
        fitted(positive_trial().assign(grade=np.arange(500) % 3), terms, **more)


@pytest.mark.parametrize("form", ["linear", "adaptive"])
@pytest.mark.parametrize("column", ["m", "z"])
def test_the_log_of_a_column_with_gaps(column, form):
    data = linear_trial(400).assign(**{column: lambda data: np.exp(data[column])})
    terms = {"outcome": [f"log({name})" if name == column else name for name in "amz"]}
    whole, gappy = (fitted(own, terms, form=form) for own in (data, data.assign(**{column: data[column][40:]})))
    assert row(gappy, "nie").estimate == pytest.approx(row(whole, "nie").estimate, abs=0.08)


def test_analyze_says_what_becomes_of_terms_for_other_candidates():
    data = linear_trial(400).assign(noise=np.random.default_rng(5).standard_normal(400))
    roles = {"treatment": "a", "outcome": "y", "baseline": ["z"], "candidates": ["m", "noise"], **QUICK}
    result = mg.analyze(data, **roles, terms={"outcome": ["a", "z", "m", "a:noise"], "noise": ["a"]})
    assert result.effects.forms()["terms"].iloc[-1] == "a + z + m"
    assert "leave out the given terms 'a:noise'" in result.summary() and "noise are not used" in result.summary()
    for terms, words in [({"outcome": ["a", "noise"]}, "'m' out of the model of 'y'"), ({"m": ["z"]}, "'a' out of")]:
        with pytest.raises(MedgraphError, match=f"'m' is nominated.*{words}"):
            mg.analyze(data, **roles, terms=terms)


def test_mediators_taken_separately_keep_their_own_terms():
    data = linear_trial(400).assign(other=np.random.default_rng(5).standard_normal(400))
    effects = fitted(data, {"outcome": ["a", "z", "m", "other"]}, mediator=["m", "other"], separately=True)
    assert effects.forms().query("model == 'y'")["terms"].tolist() == ["a + z + m", "a + z + other"]
