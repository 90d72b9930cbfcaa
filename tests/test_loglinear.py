from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from helpers import counts_frame, expanded, poisson_glm, random_table
from hiv import MODELS
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import rel_entr

import medgraph as mg

PAPER = {1: (859.80, 39), 2: (841.50, 33), 3: (826.73, 33), 4: (51.86, 30), 5: (18.79, 24), 6: (33.56, 24)}
PAPER |= {7: (808.44, 27), 8: (14.75, 18), 9: (67.11, 68), 10: (70.64, 68), 11: (58.45, 65)}
NAMES = [f"v{axis}" for axis in range(5)]
TWO_WAY = [["v0", "v1"], ["v0", "v2"], ["v1", "v2"]]
models = st.lists(st.lists(st.sampled_from(NAMES), min_size=2, max_size=3, unique=True), max_size=6).map(
    lambda terms: terms + [[name] for name in NAMES]
)


@pytest.mark.parametrize("number", PAPER)
def test_tables_2_and_4_of_the_paper(hiv, number):
    fit = mg.fit_loglinear(hiv, MODELS[number], count="count")
    assert (fit.g2, fit.df) == pytest.approx(PAPER[number], abs=0.01)
    assert fit.p_value == pytest.approx(stats.chi2.sf(*PAPER[number]), abs=1e-3)
    assert mg.fit_loglinear(expanded(hiv), MODELS[number]).aic == fit.aic


@pytest.mark.parametrize(
    ("pair", "expected"), [((6, 8), (18.82, 6, 0.004)), ((5, 8), (4.04, 6, 0.671)), ((9, 11), (8.66, 3, 0.034))]
)
def test_tables_3_and_5_of_the_paper(hiv, pair, expected):
    smaller, larger = (mg.fit_loglinear(hiv, MODELS[number], count="count") for number in pair)
    comparison = smaller.compare(larger)
    assert (comparison.g2, comparison.df, comparison.p_value) == pytest.approx(expected, abs=0.006)
    with pytest.raises(mg.MedgraphError, match="not nested"):
        larger.compare(smaller)


@given(st.integers(0, 999), models)
def test_any_model_equals_the_poisson_glm(seed, generators):
    table = random_table(seed, (2, 3, 2, 2, 3))
    fit, glm = mg.fit_loglinear(table, generators, count="count"), poisson_glm(table, generators)
    assert (fit.g2, fit.aic, fit.df) == pytest.approx((glm.deviance, glm.aic, glm.df_resid), abs=1e-8, rel=0)
    assert fit.bic == pytest.approx(-2 * glm.llf + len(glm.params) * np.log(table["count"].sum()), abs=1e-8, rel=0)
    cells = fit.fitted()
    np.testing.assert_allclose(cells["fitted"], glm.fittedvalues, rtol=1e-8)
    np.testing.assert_allclose(
        cells[["pearson_residual", "deviance_residual"]].T, [glm.resid_pearson, glm.resid_deviance], atol=1e-5
    )
    labels = [":".join(sorted(label.replace("C(", "").replace(")[T.", "[").split(":"))) for label in glm.params.index]
    np.testing.assert_allclose(
        fit.tidy().set_index("term").loc[labels, ["estimate", "std_error"]].T, [glm.params, glm.bse], atol=1e-6
    )


@given(st.integers(0, 999), models)
@pytest.mark.filterwarnings("ignore")
def test_sparse_tables_get_the_df_of_the_cells_that_the_glm_keeps(seed, generators):
    table = counts_frame(np.random.default_rng(seed).poisson(0.6, (2, 3, 2, 2, 3)))
    fit, glm = mg.fit_loglinear(table, generators, count="count"), poisson_glm(table, generators)
    kept = glm.fittedvalues.to_numpy() > 1e-7
    assert fit.g2 == pytest.approx(glm.deviance, abs=1e-6)
    assert fit.df == kept.sum() - np.linalg.matrix_rank(glm.model.exog[kept])
    assert fit.on_boundary == (not kept.all())
    assert fit.tidy()["estimable"].all() == kept.all()


def test_a_comparison_counts_only_the_df_that_each_stratum_has():
    counts = np.array([[[5, 2, 1], [3, 6, 2]], [[4, 0, 2], [1, 0, 7]], [[0, 0, 0], [3, 4, 5]]])
    smaller, larger = (
        mg.fit_loglinear(counts_frame(counts), terms, count="count") for terms in (TWO_WAY[:2], [NAMES[:3]])
    )
    assert smaller.compare(larger).df == smaller.df == 2 + 1 + 0


def test_structural_zeros_give_quasi_independence():
    counts = np.array([[0, 12, 30, 9], [21, 0, 14, 25], [8, 17, 0, 22], [31, 11, 19, 0]])
    table, zeros = counts_frame(counts), [{"v0": level, "v1": level} for level in range(4)]
    fit = mg.fit_loglinear(table, [["v0"], ["v1"]], count="count", structural_zeros=zeros)
    glm = poisson_glm(table[table["count"] > 0], [["v0"], ["v1"]])
    assert (fit.g2, fit.df, fit.on_boundary) == (pytest.approx(glm.deviance), glm.df_resid, False)
    np.testing.assert_allclose(fit.tidy()["std_error"], glm.bse)
    with pytest.raises(mg.MedgraphError, match="declared impossible"):
        mg.fit_loglinear(table, [["v0"], ["v1"]], count="count", structural_zeros=[{"v0": 0, "v1": 1}])


def test_the_monte_carlo_p_value_of_a_sparse_table_is_the_exact_one():
    fit = mg.fit_loglinear(counts_frame(np.array([[4, 1], [1, 4]])), [["v0"], ["v1"]], count="count")
    assert fit.p_method.startswith("Monte Carlo")
    assert fit.p_value == pytest.approx(stats.fisher_exact([[4, 1], [1, 4]]).pvalue, abs=0.03)
    assert fit.p_chi_squared < 0.06


def test_the_monte_carlo_p_value_within_strata_is_that_of_every_table_listed(monkeypatch):
    monkeypatch.setattr("medgraph.loglinear.monte_carlo.MOST_REPLICATES", 19_999)
    strata = np.array([[[3, 1], [1, 2]], [[1, 2], [3, 0]], [[2, 0], [1, 3]]])

    def tables_like(table):
        """Each with the same margins: its probability, and its share of G²."""
        n, top, left = table.sum(), table[0].sum(), table[:, 0].sum()
        for corner in range(max(0, top + left - n), min(top, left) + 1):
            cells = [[corner, top - corner], [left - corner, n - top - left + corner]]
            g2 = 2 * rel_entr(cells, stats.contingency.expected_freq(cells)).sum()
            yield stats.hypergeom.pmf(corner, n, top, left), g2

    fit = mg.fit_loglinear(counts_frame(strata), [["v0", "v1"], ["v0", "v2"]], count="count")
    every = np.array(list(product(*map(tables_like, strata))))
    exact = every[..., 0].prod(axis=1) @ (every[..., 1].sum(axis=1) > fit.g2 - 1e-7)
    assert fit.p_value == pytest.approx(exact, abs=3 * np.sqrt(exact * (1 - exact) / 19_999))


@pytest.mark.parametrize("generators", [[["v0", "v1"], ["v1", "v2"], ["v1", "v3"]], [*TWO_WAY, ["v3"]]])
def test_monte_carlo_p_values_are_uniform_under_the_model(generators, monkeypatch):
    monkeypatch.setattr("medgraph.loglinear.monte_carlo.MOST_REPLICATES", 49)
    tables = [
        pd.DataFrame(np.random.default_rng(seed).integers(0, 3, (120, 4)), columns=NAMES[:4]) for seed in range(150)
    ]
    fits = [mg.fit_loglinear(table, generators) for table in tables]
    assert np.mean([fit.p_value for fit in fits]) == pytest.approx(0.5, abs=0.08)
    assert np.mean([fit.p_chi_squared for fit in fits]) < 0.3


def test_a_piece_too_large_to_fit_is_refused():
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (200, 30))).add_prefix("v")
    with pytest.raises(mg.MedgraphError, match="limit"):
        mg.fit_loglinear(data, [list(pair) for pair in combinations(data.columns, 2)])
