"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from medgraph.core.errors import MedgraphError, nearest, quoted
from medgraph.core.notes import Note
from medgraph.reading.layout import SAMPLE_ROWS, find_header, named_table


def choose_table(names: Sequence[str], sheet: str | None) -> str:
    if sheet is not None and sheet not in names:
        raise MedgraphError(f"it has no table named '{sheet}'. {nearest(sheet, names)}")
    if sheet is None and len(names) != 1:
        found = f"several tables, {quoted(names)}. Name one with sheet (--sheet)" if names else "no table"
        raise MedgraphError(f"it holds {found}.")
    return sheet or names[0]


def read(path: Path, sheet: str | None, encoding: str | None, notes: list[Note]) -> pd.DataFrame:
    """A workbook states its own encoding."""
    from python_calamine import MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

    with pd.ExcelFile(path, engine="calamine") as file:
        sheets = [found for found in file.book.sheets_metadata if found.typ == SheetTypeEnum.WorkSheet]
        if sheet is None:
            names = [found.name for found in sheets if found.visible == SheetVisibleEnum.Visible]
        else:
            names = [choose_table([found.name for found in sheets], sheet)]
        grids = pd.read_excel(file, names, header=None, dtype=object, keep_default_na=False)
        tables = [name for name, grid in grids.items() if sheet is not None or _is_table(grid)]
        name = choose_table(tables, sheet)
        try:
            merged = file.book.get_sheet_by_name(name, load_merged_cells=True).merged_cell_ranges
        except MergedCellsNotSupported:  # an OpenDocument file
            merged = None
    grid = _unmerged(grids[name], merged) if merged else grids[name]
    rows = grid.head(SAMPLE_ROWS).fillna("").map(str).to_numpy().tolist()
    top = find_header(rows)
    body = grid.iloc[top + 1 :]
    return named_table(body.mask(body == ""), rows[top], rows[:top], notes)


def _is_table(grid: pd.DataFrame) -> bool:
    """A cover sheet, with a remark or two in each row, is no rival to the data."""
    head = grid.head(SAMPLE_ROWS)
    filled = (head.notna() & (head != "")).sum(axis=1)
    if (filled > 1).sum() < 2:
        return False
    # Labels such as "Author:" and their values make two columns, but no table.
    return filled.max() > 2 or not head[filled > 1].map(lambda cell: str(cell).endswith(":")).any(axis=1).all()


def _unmerged(grid: pd.DataFrame, ranges: Sequence[tuple[tuple[int, int], tuple[int, int]]]) -> pd.DataFrame:
    """Each merged cell takes its range's value. A title, a footnote or a heading over several names stays one cell."""
    cells = grid.to_numpy(object, copy=True)
    has_value = (grid.notna() & (grid != "")).to_numpy()
    header = find_header(grid.head(SAMPLE_ROWS).fillna("").map(str).to_numpy().tolist())
    for (top, left), (bottom, right) in ranges:
        if top < len(cells) and left < cells.shape[1] and has_value[top].sum() > 1:
            cells[top : bottom + 1, left : (right if top > header else left) + 1] = cells[top, left]
    return pd.DataFrame(cells, dtype=object)
