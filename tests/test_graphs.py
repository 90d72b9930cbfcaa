from itertools import combinations

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medgraph.graphs.decomposition import TreatmentGraph
from medgraph.graphs.enumeration import decomposable_models, graphical_models, hierarchical_models
from medgraph.graphs.masks import cliques, mask_of
from medgraph.graphs.primes import is_decomposable, prime_pieces
from medgraph.report.notes import worded

NAMES = "abcdefg"
edge_sets = st.sets(st.sampled_from(list(combinations(range(7), 2))))


def as_graph(edges):
    graph = nx.empty_graph(7)
    graph.add_edges_from(edges)
    return graph, cliques([*(1 << place for place in range(7)), *map(mask_of, edges)])


@given(edge_sets)
@settings(max_examples=300)
def test_cliques_and_chordality_agree_with_networkx(edges):
    graph, model = as_graph(edges)
    assert set(model) == set(map(mask_of, nx.find_cliques(graph)))
    assert is_decomposable(model) == nx.is_chordal(graph)


@given(edge_sets)
@settings(max_examples=300)
def test_decompositions_are_those_of_the_definition(edges):
    graph, model = as_graph(edges)
    expected = {
        frozenset(NAMES[place] for place in separator)
        for size in range(1, 6)
        for separator in combinations(range(1, 7), size)
        if graph.degree(0)
        and set(graph[0]) <= set(separator)
        and all(graph.has_edge(*pair) for pair in combinations(separator, 2))
    }
    found = TreatmentGraph(NAMES, model, "a", ()).decompositions()
    assert {each.b for each in found} == expected
    assert [len(each.b) for each in found] == sorted(len(each.b) for each in found)


def test_a_separator_counts_each_time_that_it_cuts():
    assert prime_pieces((0b0011, 0b0101, 0b1001)).separators == (1, 1)


def test_enumeration_finds_the_known_numbers_of_models():
    assert [len(set(hierarchical_models(size))) for size in (3, 4, 5)] == [9, 114, 6894]
    assert [len(decomposable_models(size)) for size in (3, 4, 5, 6)] == [8, 61, 822, 18154]
    assert set(decomposable_models(5)) == set(filter(is_decomposable, graphical_models(5)))


@pytest.mark.parametrize(
    ("edges", "given_", "mediators", "words"),
    [
        (["ab", "bc", "cd"], "", ("b",), None),
        (["ab", "bc", "ad"], "d", ("b",), None),
        (["bc", "cd"], "", (), "isolated"),
        (["ab", "ac", "bd"], "", (), "not complete"),
        (["ab", "cd"], "", (), "nothing lies beyond"),
    ],
)
def test_nomination_or_its_obstacle(edges, given_, mediators, words):
    nomination = TreatmentGraph("abcd", [mask_of(map("abcd".index, edge)) for edge in edges], "a", given_).nominate()
    assert nomination.mediators == mediators
    assert nomination.obstacle is None if words is None else words in worded(nomination.obstacle)
