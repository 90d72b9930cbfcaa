"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from medgraph.core.errors import MedgraphError, nearest, quoted
from medgraph.reading.layout import SAMPLE_ROWS, find_header, named_table


def choose_table(names: Sequence[str], sheet: str | None) -> str:
    if sheet is not None and sheet not in names:
        raise MedgraphError(f"it has no table named '{sheet}'. {nearest(sheet, names)}")
    if sheet is None and len(names) != 1:
        found = f"several tables, {quoted(names)}. Name one with sheet (--sheet)" if names else "no table"
        raise MedgraphError(f"it holds {found}.")
    return sheet or names[0]


def read(path: Path, sheet: str | None) -> pd.DataFrame:
    grids = pd.read_excel(path, sheet_name=None, header=None, dtype=object, keep_default_na=False, engine="calamine")
    # A cover sheet with one column of remarks is no rival to the data.
    tables = [name for name, grid in grids.items() if sheet is not None or min(grid.shape) > 1]
    grid = grids[choose_table(tables, sheet)]
    rows = grid.head(SAMPLE_ROWS).fillna("").map(str).to_numpy().tolist()
    top = find_header(rows)
    body = grid.iloc[top + 1 :]
    return named_table(body.mask(body == ""), rows[top], rows[:top])
