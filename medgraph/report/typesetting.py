"""How text and tables are set, alike on the page, in the Word file and in the tables' CSV files."""

import re

import pandas as pd

from medgraph.report.document import Table
from medgraph.report.names import CLOSE, OPEN, plain, spans
from medgraph.report.tables import csv_bytes

MINUS, NO_BREAK = "\N{MINUS SIGN}", "\N{NO-BREAK SPACE}"
PRINTED_WIDTH = 88  # characters of a table's type that fit across A4, in a wide font
GUTTER = 2  # characters between columns
# XML cannot hold these, so each is shown by its Unicode picture, or else by the replacement character.
_UNPRINTABLE = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n"} | dict.fromkeys(
    [*range(0x7F, 0xA0), *range(0xD800, 0xE000), 0xFFFE, 0xFFFF], 0xFFFD
)
_SIGN = re.compile(r"(?<![^\s(\[])-(?=\.?\d)")
_COMPARISON = re.compile(r"\b[pq] [<=>≤] \d")
_INTERVAL = re.compile(r"\(\S*\d%? to \S*\d%?\)")


def typeset(text: str) -> str:
    """With true minus signs, which no line break parts from their numbers. Columns' names stay as they are."""
    return "".join(
        f"{OPEN}{piece}{CLOSE}" if is_name else _SIGN.sub(MINUS, piece)
        for piece, is_name in spans(text.translate(_UNPRINTABLE))
    )


def pieces(text: str) -> list[tuple[str, bool]]:
    """The pieces to set, each with whether it names a column. A p-value stays on one line."""
    return [(piece if is_name else _joined(_COMPARISON, piece), is_name) for piece, is_name in spans(typeset(text))]


def _joined(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: found[0].replace(" ", NO_BREAK), text)


def _rows(table: Table) -> list[list[str]]:
    body = table.cells.astype(object).fillna("").to_numpy().tolist()
    return [[typeset(str(cell)) for cell in row] for row in [list(table.cells.columns), *body]]


def set_rows(table: Table) -> list[list[str]]:
    """The header, and then the rows. Each interval stays on one line if the table then fits on paper."""
    rows = [[_joined(_COMPARISON, cell) for cell in row] for row in _rows(table)]
    whole = [[_joined(_INTERVAL, cell) for cell in row] for row in rows]
    return whole if sum(least_widths(whole)) <= PRINTED_WIDTH else rows


def indent(cell: str) -> int:
    """In steps of two spaces."""
    return (len(cell) - len(cell.lstrip(" ")) + 1) // 2


def least_widths(rows: list[list[str]]) -> list[int]:
    """The characters that each column needs for no word to break."""
    return [
        GUTTER + max(2 * indent(cell) + len(word) for cell in column for word in plain(cell).split(" "))
        for column in zip(*rows, strict=True)
    ]


def table_csv(table: Table) -> bytes:
    """Two columns may share a header, so it goes in as a row, and the line of column numbers is cut off."""
    return csv_bytes(pd.DataFrame(_rows(table)).rename(columns=str)).split(b"\n", 1)[1]
