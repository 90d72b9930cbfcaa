"""What `analyze` gives with no treatment: its summary, its JSON, its tables and its page."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from medgraph.discovery.tabular import TabularGraph
from medgraph.discovery.undirected import UndirectedGraph
from medgraph.pipeline import Stages
from medgraph.report import analysis_text, discovery_text, exploration_text, page, study_text, withheld_text
from medgraph.report.tables import participants_table, search_tables

MOST_ROWS = 60


def graph_of(result: Stages) -> UndirectedGraph:
    assert isinstance(result.discovery, UndirectedGraph)
    return result.discovery


def summary(result: Stages) -> str:
    withheld = result.withheld
    opening = [
        *exploration_text.description(replace(result.study, notes=withheld.notes)),
        *study_text.set_aside_words(withheld.set_aside),
        *withheld_text.stand_in_words(withheld),
    ]
    return exploration_text.summary(graph_of(result), result.stability, opening)


def record(result: Stages) -> dict[str, Any]:
    discovery = exploration_text.record(graph_of(result), result.stability)
    return analysis_text.record_around(result, discovery["study"], discovery)


def csv_tables(result: Stages) -> dict[str, pd.DataFrame]:
    graph = graph_of(result)
    tables = {
        "variables": study_text.variable_table(result.study),
        "screening": exploration_text.variables(graph),
        "missing": exploration_text.missing_table(result.study),
        "edges": exploration_text.edges(graph, result.stability),
        "decompositions": exploration_text.decompositions(graph),
        **search_tables(result),
    }
    return {name: table for name, table in tables.items() if len(table)}


def report_page(result: Stages, drawings: Mapping[str, bytes]) -> str:
    graph, study, stability = graph_of(result), result.study, result.stability
    edges, decompositions = exploration_text.edge_grid(graph, stability), exploration_text.decomposition_grid(graph)
    methods = [*exploration_text.methods(graph), *analysis_text.subsample_methods(result)]
    return page.rendered(
        "exploration.html",
        drawings,
        size=study_text.size(study),
        headline=exploration_text.headline(graph),
        finding=exploration_text.finding(graph),
        trust=exploration_text.trust(graph, stability),
        participants=participants_table(result),
        description=[
            *exploration_text.description(study, with_missing=False),
            *study_text.set_aside_words(study.set_aside),
            *withheld_text.omission_words(result.withheld),
        ],
        missing=exploration_text.missing_table(study),
        search=" ".join(discovery_text.search_lines(graph)),
        baseline=study.roles.baseline,
        edges=edges.head(MOST_ROWS),
        more_edges=max(0, len(edges) - MOST_ROWS),
        edge_legend=exploration_text.EDGE_LEGEND,
        decompositions=decompositions.head(MOST_ROWS),
        more_decompositions=max(0, len(decompositions) - MOST_ROWS),
        rivals=page.rivals(graph.search) if isinstance(graph, TabularGraph) else None,
        stability=exploration_text.stability_words(stability) if stability else None,
        assumptions=exploration_text.assumptions(graph),
        methods=" ".join([*methods, analysis_text.software_words(result)]),
    )
