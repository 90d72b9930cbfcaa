import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from networks import lattice_sample, moral_graph
from statsmodels.stats.contingency_tables import StratifiedTable
from trials import network_sample

import medgraph as mg
from medgraph.graphs.masks import cliques, mask_of, union
from medgraph.graphs.primes import prime_pieces
from medgraph.loglinear.margins import Margins
from medgraph.loglinear.search.indicator_regression import Indicators, Regression
from medgraph.loglinear.search.stratified import StratifiedTests
from medgraph.loglinear.solution import oversize_piece
from medgraph.study.table import build_table


def edges(graph):
    return set(map(frozenset, graph.edges))


def search(data, **options):
    return mg.search_loglinear(data, space="graphical", **options)


def table_of(data):
    return build_table(data, None, None, dict.fromkeys(("types", "levels", "na_values")))


def noise(size, n, rng, share=0.5):
    return pd.DataFrame((rng.random((n, size)) < share) * 1).add_prefix("v")


def mixed_levels(seed):
    rng = np.random.default_rng(seed)
    shared = rng.integers(0, 2, 300)
    return pd.DataFrame({f"v{j}": (rng.integers(0, k, 300) + shared * (rng.random(300) < 0.5)).clip(0, k - 1)
                         for j, k in enumerate((3, 4, 2, 3, 2))})  # fmt: skip


@pytest.fixture(scope="module")
def network():
    return network_sample(30, 5000, 2, np.random.default_rng(0))


@pytest.mark.parametrize("seed", range(3))
def test_regressions_from_margins_equal_those_on_rows(seed):
    data = mixed_levels(seed)
    dummies = [pd.get_dummies(data[name], drop_first=True).to_numpy(float) for name in data]

    def pillai(other, given):
        design = np.column_stack([np.ones(len(data)), *(dummies[place] for place in given)])
        y, x = (dummies[place] - design @ np.linalg.lstsq(design, dummies[place])[0] for place in (0, other))
        return (len(data) - design.shape[1]) * np.square(np.linalg.qr(y)[0].T @ np.linalg.qr(x)[0]).sum()

    table = table_of(data)
    indicators = Indicators(table, table.counts)
    gains = Regression(indicators, 0, [3, 2]).gains()
    assert gains == pytest.approx([0, pillai(1, [2, 3]), 0, 0, pillai(4, [2, 3])], rel=1e-4)
    assert indicators.losses(0, [1, 4, 3]) == pytest.approx(
        [pillai(1, [3, 4]), pillai(4, [1, 3]), pillai(3, [1, 4])], rel=1e-4
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_stratified_evidence_equals_the_obvious_one(seed):
    data = mixed_levels(seed)
    observed, expected, covariance = 0, 0, 0
    for _, part in data.groupby(["v2", "v3"]):
        counts, n = np.zeros((3, 4)), len(part)
        np.add.at(counts, (part["v0"], part["v1"]), 1)
        p, q = counts.sum(axis=1) / n, counts.sum(axis=0) / n
        observed, expected = observed + counts.ravel(), expected + n * np.kron(p, q)
        covariance += n * n / (n - 1) * np.kron(np.diag(p) - np.outer(p, p), np.diag(q) - np.outer(q, q))
    excess = observed - expected
    shrinkage = min(1, 2 * observed @ np.log(observed / expected) / (excess**2 / expected).sum())
    table = table_of(data)
    tests = StratifiedTests(table, table.counts)
    assert tests.evidence(0, 1, [2, 3]) == pytest.approx(shrinkage * excess @ np.linalg.pinv(covariance, 1e-9) @ excess)
    layers = [pd.crosstab(part["v2"], part["v4"]).to_numpy() for _, part in data.groupby("v0")]
    assert tests.evidence(2, 4, [0]) == pytest.approx(StratifiedTable(layers).test_null_odds().statistic, rel=0.03)


def test_the_quick_look_for_a_large_piece_agrees_with_the_full_decomposition():
    rng = np.random.default_rng(0)
    margins = Margins(table_of(noise(14, 50, rng)))
    for _ in range(60):
        pairs = [mask_of(pair) for pair in combinations(range(14), 2) if rng.random() < 0.18]
        model = cliques([*pairs, *(1 << place for place in range(14))])
        sizes = [union(piece).bit_count() for piece in prime_pieces(model).pieces if len(piece) > 1]
        assert oversize_piece(margins, model, 2**5).bit_count() == max((size for size in sizes if size > 5), default=0)


def test_a_graph_far_from_chordal_is_recovered_and_the_decomposable_search_points_to_it(network):
    data, truth = network
    assert truth <= edges(search(data).model.graph) <= moral_graph(truth)
    assert "probably lacks edges" in mg.search_loglinear(data, criterion="bic").summary()
    tree = network_sample(30, 2000, 1, np.random.default_rng(0))[0]
    assert "probably lacks edges" not in mg.search_loglinear(tree, criterion="bic").summary()


def test_a_small_lattice_is_recovered_and_fitted_exactly():
    data, truth = lattice_sample(3, 3000, np.random.default_rng(0))
    data = data.assign(copy=data["v0"], constant=1, other=np.arange(3000) % 2)
    found = search(data)
    assert {frozenset(name.replace("copy", "v0") for name in edge) for edge in found.model.graph.edges} == truth | {
        frozenset(["v0"])
    }
    assert found.model.is_fitted and found.model.aic == mg.fit_loglinear(data, found.model.generators).aic


@pytest.mark.parametrize("share", [0.5, 0.01])
def test_noise_gives_no_edge_by_default_and_aic_says_what_it_admits(share):
    data = noise(40, 1000, np.random.default_rng(1), share)
    found = search(data)
    assert not found.model.graph.edges and "extended BIC" in found.summary()
    assert "about 123 edges by chance" in search(data, criterion="aic").summary()


def test_an_association_that_reverses_with_a_shared_neighbour_is_found():
    rng = np.random.default_rng(0)
    data = noise(12, 4000, rng)
    a, m = data["v0"], (rng.random(4000) < 0.3 + 0.4 * data["v0"]) * 1
    data = data.assign(v1=m, v2=(rng.random(4000) < 0.3 + 0.4 * m + 0.6 * (a - 0.5) * (m - 0.5)) * 1)
    assert edges(search(data).model.graph) == set(map(frozenset, combinations(["v0", "v1", "v2"], 2)))


def test_a_model_too_large_to_fit_says_so_and_gives_no_number(network):
    found = search(network[0])
    model = found.model
    assert not model.is_fitted and "not computed" in found.summary() and "not computed" in model._repr_html_()
    for read in (
        lambda: model.g2,
        lambda: model.aic,
        lambda: model.df,
        lambda: model.p_value,
        model.tidy,
        model.fitted,
    ):
        with pytest.raises(mg.MedgraphError, match="too large to fit"):
            read()
    record = json.loads(found.to_json())
    assert record["model"]["g2"] is None and not record["scores_are_exact"]
    assert json.loads(model.to_json())["coefficients"] == []
    assert found.rivals["selected"].sum() == 1 and found.rivals["weight"].sum() == pytest.approx(1)
    assert found.steps["move"].map({"add": 1, "remove": -1}).sum() == len(model.graph.edges)


@pytest.mark.parametrize("options", [{"direction": "forward"}, {"direction": "backward"}, {"criterion": "test"}])
def test_constraints_hold(network, options):
    data = network[0].iloc[:1500, :12]
    data = data[(data["v9"] != 0) | (data["v11"] != 0)]
    zeros = [{"v9": 0, "v11": 0}]
    found = search(data, required=[("v10", "v11")], forbidden=[("v0", "v1")], structural_zeros=zeros, **options)
    graph = found.model.graph
    assert graph.has_edge("v10", "v11") and graph.has_edge("v9", "v11") and not graph.has_edge("v0", "v1")
    with pytest.raises(mg.MedgraphError, match="at most 5 variables"):
        search(data, direction="exhaustive")


def test_a_mediator_before_a_tangle_is_nominated_in_subsamples_too(network):
    rng = np.random.default_rng(1)
    data = network[0].assign(a=(rng.random(5000) < 0.3 + 0.2 * network[0]["v20"]) * 1)
    roles = {"treatment": "a", "space": "graphical"}
    discovery = mg.discover(data, **roles)
    assert discovery.mediators == ("v20",) and discovery.weights["v20"] > 0.9
    assert len(discovery.robustness) == 6 and "not computed" in discovery.summary()
    table = mg.assess_stability(data, **roles, fractions=0.5, replicates=4, n_jobs=1, progress=False).tidy()
    assert table.query("kind == 'mediator' and frequency > 0").set_index("name")["frequency"].to_dict() == {"v20": 1}


def test_rows_repeated_within_clusters_add_no_edges():
    people = noise(12, 300, np.random.default_rng(0)).assign(person=np.arange(300))
    data = people.loc[people.index.repeat(8)].reset_index(drop=True)
    assert len(search(data.drop(columns="person")).model.graph.edges) > 3
    assert not mg.discover(data, treatment="v0", cluster="person", space="graphical").graph.edges
