"""The parts that the reports with and without a treatment share."""

from collections.abc import Sequence

import pandas as pd

from medgraph.discovery.method import SelectedGraph
from medgraph.discovery.tabular import TabularGraph
from medgraph.pipeline import Stages
from medgraph.report import loglinear_text, opening
from medgraph.report.document import Block, Bullets, Figure, Paragraph, Section, Table
from medgraph.report.names import named
from medgraph.report.outline import section
from medgraph.report.verdict import verdict
from medgraph.study.study import Study

STABILITY_FIGURE = Figure(
    "stability",
    "How often the search gives each answer in subsamples. Every curve tends to 0% or 100% on the right, so the "
    "frequency at one half is the one to quote.",
)


def first_screen(result: Stages) -> list[Section]:
    found = verdict(result)
    blocks: list[Block] = [
        Paragraph(found.sentence),
        *section("strengths", "In its favour", [Bullets(found.strengths)]),
        *section("weaknesses", "Reasons for caution", [Bullets(found.weaknesses)]),
    ]
    return [
        *section("abstract", "Abstract", map(Paragraph, opening.abstract(result))),
        *section("verdict", "How far to trust it", blocks),
    ]


def grid_table(study: Study, key: str, caption: str, grid: pd.DataFrame, notes: Sequence[str] = ()) -> Table:
    """A grid that the terminal also shows, with labels in the columns that hold variables."""
    cells = grid.astype(object).fillna("").map(str)
    for column in {"variable", "model"} & set(cells.columns):
        cells[column] = [named(study, name) if name in study.variables else name for name in cells[column]]
    return Table(key, caption, cells, [note for note in notes if note])


def missing_table(study: Study, grid: pd.DataFrame) -> Table:
    return grid_table(study, "missing", "Missing values", grid)


def rival_tables(discovery: SelectedGraph) -> list[Table]:
    if not isinstance(discovery, TabularGraph):
        return []
    caption = f"The best models, by weight among {loglinear_text.rivals_words(discovery.search)}"
    return [grid_table(discovery.study, "rivals", caption, loglinear_text.rival_table(discovery.search))]
