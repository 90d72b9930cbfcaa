"""A graph with no treatment, and the words of association where no outcome is named."""

import json
import re
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import HIV, HIV_ROLES, QUICK, SHARED, counts_frame, linear_trial, needs_shared, page_words

import medgraph as mg
from medgraph.cli.main import main
from medgraph.graphs.separators import weak_decompositions
from medgraph.report import opening
from medgraph.report.methods_text import methods_section
from medgraph.report.names import plain
from medgraph.report.references import texts_of

CHAIN = {("a", "b"), ("b", "c")}
OF_A_TRIAL = re.compile(r"treat|\barms?\b|nominat|\beffects?\b|mediat|outcome", re.IGNORECASE)


def chain(n=500, seed=0):
    """a - b - c, and d apart."""
    a, b, c, d = np.random.default_rng(seed).standard_normal((4, n))
    b = b + 0.8 * a
    return pd.DataFrame({"a": a, "b": b, "c": c + 0.8 * b, "d": d})


def binary_chain(n=800, seed=0):
    a, to_b, to_c, d = np.random.default_rng(seed).random((4, n)) < np.array([[0.5], [0.2], [0.2], [0.5]])
    return pd.DataFrame({"a": a, "b": a ^ to_b, "c": a ^ to_b ^ to_c, "d": d}).astype(int)


def edges(result):
    return set(zip(result.tidy()["from"], result.tidy()["to"], strict=True))


def obvious_decompositions(graph):
    found = set()
    for size in range(len(graph)):
        for separator in map(frozenset, combinations(graph, size)):
            if all(graph.has_edge(*pair) for pair in combinations(separator, 2)):
                rest = frozenset(graph) - separator
                parts = map(frozenset, nx.connected_components(graph.subgraph(rest)))
                full = [part for part in parts if nx.node_boundary(graph, part) == separator]
                found |= {(separator, frozenset([part, rest - part])) for part in full if len(full) > 1}
    return found


def test_the_decompositions_are_those_of_trying_every_set():
    for seed in range(120):
        graph = nx.relabel_nodes(nx.gnp_random_graph(2 + seed % 7, 0.2 + 0.15 * (seed % 5), seed), str)
        found = weak_decompositions(list(graph), graph.edges)
        assert {(b, frozenset([a, c])) for a, b, c in found} == obvious_decompositions(graph)
        assert len(found) == len(obvious_decompositions(graph))


def test_isolated_variables_do_not_crowd_out_a_separator():
    found = weak_decompositions(["a", "b", "c", *(f"x{place}" for place in range(300))], CHAIN)
    assert len(found) == 100 and found[0].b == {"b"}


@needs_shared
def test_the_graphs_of_grim():
    data = mg.read_data(SHARED / "data" / "reinis.csv")
    for case in json.loads((SHARED / "reference" / "searches.json").read_text()):
        found = mg.discover(data, count="count", **{key: case[key] for key in ("space", "direction", "criterion")})
        assert edges(found) == {pair for term in case["generators"] for pair in combinations(sorted(term), 2)}
        assert found.mediators == found.outcomes == ()


@pytest.mark.parametrize("space", ["decomposable", "graphical", "hierarchical"])
def test_an_edge_of_a_table_is_tested_by_refitting_the_whole_model(space):
    data = counts_frame(np.random.default_rng(3).poisson(np.random.default_rng(4).gamma(12, 3, (2, 3, 2, 2, 2))))
    found = mg.discover(data, count="count", space=space, criterion=4)
    model = found.search.model
    assert len(found.tidy()) > 2
    for row in found.tidy().to_dict("records"):
        ends = {row["from"], row["to"]}
        terms = [[v for v in term if v != end or not ends <= set(term)] for term in model.generators for end in ends]
        smaller = mg.fit_loglinear(data, terms, count="count")
        assert (row["statistic"], row["df"]) == pytest.approx((smaller.g2 - model.g2, smaller.df - model.df), abs=1e-3)


def test_structural_zeros_do_not_pass_for_evidence():
    data = binary_chain().query("not (a == 1 and d == 1)")
    table = mg.discover(data, structural_zeros=[{"a": 1, "d": 1}], criterion="bic").tidy().set_index(["from", "to"])
    assert np.isnan(table.loc[("a", "d"), "p_value"]) and table.loc[("b", "c"), "p_value"] < 1e-9


def test_the_strength_of_normal_variables_is_their_partial_correlation():
    data = chain()
    found = mg.discover(data, form="linear")
    assert edges(found) == CHAIN and set(found.graph) == set("abcd")
    assert found.tidy().set_index("from")["strength"]["a"] == pytest.approx(data["a"].corr(data["b"]), abs=0.005)
    assert (
        found.explanation.count("separates a from c.") == 1
        and "separates c" not in found.explanation
        and "d is isolated" in found.explanation
    )


@pytest.mark.parametrize("data", [chain(), binary_chain()])
def test_a_baseline_variable_is_held_fixed(data):
    found = mg.discover(data, baseline="b", criterion="bic")
    assert found.explanation == "Given b and the other variables, no pair was found to be associated."
    assert all("b" not in part for each in found.decompositions for part in each)


def test_a_curved_edge_is_found():
    data = chain()
    assert ("a", "d") in edges(mg.discover(data.assign(d=data["d"] + data["a"] ** 2)))


@pytest.mark.parametrize("data", [chain(), binary_chain()])
@pytest.mark.parametrize("role", ["id", "cluster"])
def test_repeated_rows_add_no_evidence(data, role):
    once = mg.discover(data, criterion="bic", form="linear").tidy()
    thrice = mg.discover(
        pd.concat([data.assign(unit=data.index)] * 3), criterion="bic", form="linear", **{role: "unit"}
    )
    assert edges(thrice) == CHAIN
    assert thrice.tidy()["statistic"].sum() == pytest.approx(once["statistic"].sum(), rel=0.3)


def test_weights_undo_an_association_that_sampling_made():
    data = binary_chain(4000)
    chance = np.where(data["a"] == data["d"], 1, 0.4)
    data = data.assign(w=1 / chance)[np.random.default_rng(1).random(len(data)) < chance]
    assert edges(mg.discover(data.drop(columns="w"), criterion="bic")) == CHAIN | {("a", "d")}
    assert edges(mg.discover(data, weights="w", criterion="bic")) == CHAIN


@pytest.mark.parametrize("data", [chain(), binary_chain()])
def test_missing_values_are_imputed(data):
    data = data.assign(b=data["b"].mask(np.random.default_rng(1).random(len(data)) < 0.15), same=1)
    stability = mg.assess_stability(data, criterion="bic", fractions=0.5, replicates=10, n_jobs=1)
    assert edges(stability.discovery) == CHAIN and (stability.screening()["stability"] == 1).all()
    assert "mediator" not in set(stability.tidy()["kind"])
    assert not OF_A_TRIAL.search(stability.summary().split("\n", 1)[1])


@pytest.mark.parametrize(
    "given",
    [
        {"outcome": "c"}, {"order": ["a", "b"]}, {"mediator": "b"}, {"control": 0}, {"moderator": "d"}, {"split": 0.5},
        {"shift": 1}, {"delta": [2]}, {"randomized": True}, {"interaction": False}, {"method": "ordered"},
        {"confounders": "d"}, {"visit": "d"}, {"separately": True},
    ],
)  # fmt: skip
def test_what_needs_a_treatment_is_refused(given):
    with pytest.raises(mg.MedgraphError, match=rf"Name the treatment.* Here {next(iter(given))}\S* needs one"):
        mg.analyze(chain(30), **given)


def test_a_forgotten_treatment_is_pointed_out():
    assert "(--treatment)" in mg.discover(linear_trial(60)).summary().split("\n")[0]
    with pytest.raises(mg.MedgraphError, match=r"at least two.*same is constant.*\(--treatment\)"):
        mg.discover(chain(30).assign(same=1), candidates=["a", "same"])


def test_a_table_of_counts_is_not_taken_for_people():
    with pytest.raises(mg.MedgraphError, match="Does 'count' hold frequencies"):
        mg.discover(mg.read_data(HIV))


def test_what_bic_misses_is_pointed_out():
    notes = " ".join(mg.discover(mg.read_data(HIV), count="count").to_dict()["notes"])
    assert "adds IC -- SSC-W" in notes and "fits poorly" in notes


def test_a_required_edge_is_not_taken_for_evidence():
    assert "weak (p > 0.05) for a -- d" in mg.discover(binary_chain(), required=[("a", "d")]).explanation


def test_the_command_writes_a_report_that_reruns(tmp_path, capsys):
    data = binary_chain().rename(columns={"a": "<b>a"}).assign(eligible=np.arange(800) > 9)
    data.assign(c=data["c"].mask(data.index % 20 == 0)).to_csv(tmp_path / "data.csv", index=False)
    folder, quick = tmp_path / "out", ["--n-jobs", "1", "--quiet"]
    options = ["--eligible", "eligible", "--replicates", "20", "--out", str(folder)]
    assert main(["run", str(tmp_path / "data.csv"), *options, *quick]) == 0
    page = (folder / "report.html").read_text("utf-8")
    assert "b separates &lt;b&gt;a from c" in page_words(folder) and "<b>a" not in page
    for file in folder.iterdir():
        if file.suffix in (".html", ".csv", ".toml"):
            assert not OF_A_TRIAL.search(file.read_text("utf-8")), file.name
    saved = json.loads((folder / "results.json").read_text("utf-8"))
    assert "treatment" not in json.dumps(saved) and saved["mediators"] == []
    assert pd.read_csv(folder / "edges.csv")["stability"].iloc[0] == 1
    assert pd.read_csv(folder / "decompositions.csv")["separator"].iloc[0] == "b"
    capsys.readouterr()
    assert main(["run", str(folder / "study.toml"), "--json", *quick]) == 0
    again = capsys.readouterr()
    assert json.loads(again.out) == saved and "differ" not in again.err


def test_with_no_outcome_the_words_are_of_association():
    result = mg.analyze(mg.read_data(HIV), **HIV_ROLES, **QUICK, n_jobs=1)
    stages = result.computed
    words = plain(" ".join([opening.title(stages), *opening.abstract(stages), *texts_of(methods_section(stages))]))
    assert "SSC-W separates IC from SSC-F, so it is nominated" in result.summary()
    assert "is associated with a difference" in words and "A hypothesis only" in result.summary()
    assert not re.search(r"changes the|lowers|raises|passes through|effect of|Effects were", words)
    assert "Association of IC" in result.effects.summary() and "Effect of" not in result.effects.summary()
