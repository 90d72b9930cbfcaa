import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.formula.api as smf
from helpers import ROOT, linear_trial
from hypothesis import given
from hypothesis import strategies as st

from medgraph import MedgraphError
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
    return data, build_study(data, roles, mediators="m")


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
    script = "from medgraph.regression.terms.term import Basis; print(*(k.function for k in Basis.__subclasses__()))"
    found = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "root" in found.stdout.split()
