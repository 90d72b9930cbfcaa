import json
from functools import cache
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import HIV_ROLES, SHARED, counts_frame, needs_shared, random_table
from hiv import MODELS
from hypothesis import given
from hypothesis import strategies as st
from trials import network_sample

import medgraph as mg

SPACES = ["decomposable", "graphical", "hierarchical"]


def canonical(generators):
    return sorted(map(sorted, generators))


def edges(graph):
    return set(map(frozenset, graph.edges))


@pytest.mark.parametrize("direction", ["forward", "backward", "both", "exhaustive"])
def test_the_papers_models_are_selected(hiv, direction):
    three = mg.search_loglinear(hiv, variables=["SSC-W", "SSC-F", "TIME"], count="count", direction=direction)
    four = mg.search_loglinear(hiv, count="count", direction=direction)
    assert (three.model.generators, four.model.generators) == (canonical(MODELS[5]), canonical(MODELS[9]))
    assert three.agree and four.agree


def test_the_nomination_depends_on_the_space_and_the_criterion(hiv):
    search = mg.search_loglinear(hiv, count="count", space="hierarchical")
    assert search.model.generators == canonical(MODELS[11])
    assert search.rivals.set_index("model").loc["[IC,SSC-W][SSC-F,SSC-W][SSC-W,TIME]", "difference"] == pytest.approx(
        2.66, abs=0.005
    )
    discovery = mg.discover(hiv, **HIV_ROLES)
    assert discovery.decompositions == (({"IC"}, {"SSC-W"}, {"SSC-F"}),)
    assert discovery.robustness["mediators"].tolist() == [("SSC-W",), (), ("SSC-W",), (), (), ()]
    assert "depends on the model space and the criterion" in discovery.summary()


def test_model_weights_are_akaike_weights(hiv):
    rivals = mg.search_loglinear(hiv, variables=["SSC-W", "IC", "TIME"], count="count", space="hierarchical").rivals
    aic = [
        mg.fit_loglinear(hiv, [term.split(",") for term in name[1:-1].split("][")], count="count").aic
        for name in rivals["model"]
    ]
    weights = np.exp((min(aic) - np.array(aic)) / 2)
    np.testing.assert_allclose(rivals["weight"], weights / weights.sum(), atol=1e-8)


@needs_shared
def test_the_searches_of_grim():
    data = mg.read_data(SHARED / "data" / "reinis.csv")
    for case in json.loads((SHARED / "reference" / "searches.json").read_text()):
        model = mg.search_loglinear(
            data, count="count", **{key: case[key] for key in ("space", "direction", "criterion")}
        ).model
        assert model.generators == canonical(case["generators"])
        assert (model.g2, model.df) == pytest.approx((case["g2"], case["df"]), abs=1e-4)


def obvious_search(table, space, direction, criterion):
    names = list(table.columns.drop("count"))

    @cache
    def fit(chosen):
        graph = nx.Graph(map(tuple, chosen))
        graph.add_nodes_from(names)
        legal = space == "graphical" or nx.is_chordal(graph)
        return mg.fit_loglinear(table, list(nx.find_cliques(graph)), count="count") if legal else None

    pairs = frozenset(map(frozenset, combinations(names, 2)))
    current = frozenset() if direction == "forward" else pairs
    while True:
        moves = [current ^ {edge} for edge in (pairs - current if direction == "forward" else current)]
        if criterion != "test":
            worth = {
                move: getattr(fit(current), criterion) - getattr(fit(move), criterion) for move in moves if fit(move)
            }
        elif direction == "forward":
            worth = {move: np.log(0.05 / fit(current).compare(fit(move)).p_value) for move in moves if fit(move)}
        else:
            worth = {move: fit(move).compare(fit(current)).p_value - 0.05 for move in moves if fit(move)}
        if max(worth.values(), default=0) <= 0:
            return set(current)
        current = max(worth, key=worth.get)


@given(
    st.integers(0, 999),
    st.sampled_from(SPACES[:2]),
    st.sampled_from(["forward", "backward"]),
    st.sampled_from(["aic", "bic", "test"]),
)
def test_edge_wise_search_equals_the_obvious_one(seed, space, direction, criterion):
    table = random_table(seed, (2, 3, 2, 2, 2), mean=12)
    search = mg.search_loglinear(table, count="count", space=space, direction=direction, criterion=criterion)
    assert edges(search.model.graph) == obvious_search(table, space, direction, criterion)


@pytest.mark.parametrize(("size", "levels"), [(9, 3), (20, 3), (7, 7)])
def test_each_steps_change_is_the_change_in_the_refitted_score(size, levels):
    """Past the smallest tables, margins come from matrix products and from the hashed cache."""
    data, _ = network_sample(size, 1500, 2, np.random.default_rng(size), levels)
    search = mg.search_loglinear(data, direction="forward")
    assert search.steps["change"].sum() == pytest.approx(
        search.model.aic - mg.fit_loglinear(data, [[name] for name in data]).aic
    )
    assert nx.is_chordal(search.model.graph)


def test_a_wide_tree_is_recovered_from_margins():
    data, truth = network_sample(60, 4000, 1, np.random.default_rng(0))
    search = mg.search_loglinear(data, criterion="bic")
    assert edges(search.model.graph) == truth
    assert "starts from the forward result" in search.summary()
    rivals = search.rivals
    assert not search.is_exhaustive and rivals["selected"].iloc[0] and len(rivals) > 10


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("direction", ["forward", "backward", "exhaustive"])
def test_required_and_forbidden_edges_hold(hiv, space, direction):
    required, forbidden = [("IC", "TIME")], [("IC", "SSC-W"), ("TIME", "SSC-F")]
    graph = mg.search_loglinear(
        hiv, count="count", space=space, direction=direction, required=required, forbidden=forbidden
    ).model.graph
    assert graph.has_edge(*required[0]) and graph.has_edge("SSC-W", "SSC-F")
    assert not any(graph.has_edge(*pair) for pair in forbidden)
    assert space != "decomposable" or nx.is_chordal(graph)


def test_a_highest_order_and_any_penalty(hiv):
    def search(**options):
        return mg.search_loglinear(hiv, count="count", space="hierarchical", **options).model.generators

    assert search(criterion=0, max_order=2) == canonical(combinations(hiv.columns[:4], 2))
    assert len(search(criterion=0)) == 1
    assert search(criterion=1000) == [[name] for name in sorted(hiv.columns[:4])]


def test_a_search_keeps_structural_zeros_empty():
    counts = np.full((3, 3, 2), 20)
    counts[0, 0] = 0
    search = mg.search_loglinear(
        counts_frame(counts), count="count", criterion=500, structural_zeros=[{"v0": 0, "v1": 0}]
    )
    assert search.model.generators == [["v0", "v1"], ["v2"]]
    assert (search.model.df, search.model.on_boundary) == (7, False)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"space": "chordal"}, "space cannot be"),
        ({"criterion": -1}, "criterion cannot be"),
        ({"max_order": 2}, "hierarchical"),
        ({"required": [("IC", "TIME")], "forbidden": [("TIME", "IC")]}, "both required and forbidden"),
        ({"required": ["IC", "TIME"]}, "list of pairs"),
        ({"required": [("IC", "TIME"), ("TIME", "SSC-W"), ("SSC-W", "SSC-F"), ("SSC-F", "IC")]}, "no chord"),
    ],
)
def test_bad_settings_are_named(hiv, options, words):
    with pytest.raises(mg.MedgraphError, match=words):
        mg.search_loglinear(hiv, count="count", **options)


def test_a_forgotten_count_column_is_not_taken_for_a_variable(hiv):
    with pytest.raises(mg.MedgraphError, match="give it as count"):
        mg.search_loglinear(hiv)


def test_one_variable_and_constant_ones():
    data = pd.DataFrame({"x": [0, 1, 1] * 9, "same": 1})
    assert mg.search_loglinear(data, variables=["x"]).model.generators == [["x"]]
    assert mg.search_loglinear(data).model.generators == [["same"], ["x"]]
