"""What `analyze` gives with no treatment: its summary, its JSON, its tables and its outline."""

from dataclasses import replace
from typing import Any

import pandas as pd

from medgraph.discovery.undirected import UndirectedGraph
from medgraph.pipeline import Stages
from medgraph.report import analysis_text, discovery_text, exploration_text, opening, study_text, withheld_text
from medgraph.report.document import Block, Bullets, Figure, Paragraph, Table
from medgraph.report.methods_text import methods_section
from medgraph.report.outline import Outline, section
from medgraph.report.outline_parts import STABILITY_FIGURE, first_screen, grid_table, missing_table, rival_tables
from medgraph.report.participant_tables import participant_tables
from medgraph.report.references import references
from medgraph.report.tables import search_tables

MOST_ROWS = 60


def graph_of(result: Stages) -> UndirectedGraph:
    assert isinstance(result.discovery, UndirectedGraph)
    return result.discovery


def summary(result: Stages) -> str:
    withheld = result.withheld
    lines = [
        *exploration_text.description(replace(result.study, notes=withheld.notes)),
        *study_text.set_aside_words(withheld.set_aside),
        *withheld_text.stand_in_words(withheld),
    ]
    return exploration_text.summary(graph_of(result), result.stability, lines)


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


def outline(result: Stages) -> Outline:
    graph, study, stability = graph_of(result), result.study, result.stability
    choices = [
        *exploration_text.description(study, with_missing=False),
        *study_text.set_aside_words(study.set_aside),
        *withheld_text.omission_words(result.withheld),
    ]
    missing = missing_table(study, exploration_text.missing_table(study))
    steadiness: list[Block] = []
    if stability is not None:
        steadiness = [Paragraph(exploration_text.stability_words(stability)), STABILITY_FIGURE]
    return Outline(
        subtitle=f"Exploration of {study_text.size(study)}",
        title=opening.title(result),
        opening=first_screen(result),
        body=[
            *section("graph", "The graph", _graph_blocks(result)),
            *section("decompositions", "Weak decompositions", [_decomposition_table(graph)]),
            *section("stability", "Stability", steadiness),
            *section("participants", "The data", [Bullets(choices), *participant_tables(result), missing]),
            methods_section(result),
            *section("references", "References", [Bullets(references(result))]),
        ],
    )


def _graph_blocks(result: Stages) -> list[Block]:
    graph = graph_of(result)
    caption = "The selected graph. An edge is an association that the other variables do not explain."
    if result.study.roles.baseline:
        caption += " Dashed boxes are the baseline, which is always held fixed."
    edges = exploration_text.edge_grid(graph, result.stability)
    return [
        Paragraph(" ".join(discovery_text.search_lines(graph))),
        Figure("graph", caption),
        _first_rows(graph, "edges", "The edges of the selected graph", edges, exploration_text.EDGE_LEGEND),
        *rival_tables(graph),
    ]


def _decomposition_table(graph: UndirectedGraph) -> Table:
    note = (
        "The members of a separating set are all joined to one another, and every path from the part to the rest "
        f"passes through it{' or the baseline' if graph.study.roles.baseline else ''}."
    )
    grid = exploration_text.decomposition_grid(graph)
    return _first_rows(graph, "decompositions", "The sets that separate the graph", grid, note)


def _first_rows(graph: UndirectedGraph, key: str, caption: str, grid: pd.DataFrame, note: str) -> Table:
    if len(grid) > MOST_ROWS:
        note += f" {key}.csv lists the other {len(grid) - MOST_ROWS:,} too."
    return grid_table(graph.study, key, caption, grid.head(MOST_ROWS), [note])
