"""The parts that the reports with and without a treatment share."""

from collections.abc import Sequence

import pandas as pd

from medgraph.discovery.method import SelectedGraph
from medgraph.discovery.tabular import TabularGraph
from medgraph.report import loglinear_text
from medgraph.report.document import Figure, Table
from medgraph.report.names import named
from medgraph.study.study import Study

STABILITY_FIGURE = Figure(
    "stability",
    "How often the search gives each answer in subsamples. Every curve tends to 0% or 100% on the right, so the "
    "frequency at one half is the one to quote.",
)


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
