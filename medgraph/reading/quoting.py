"""Stray quotation marks. One that opens a cell and never closes would swallow the rows that follow."""

import re
from collections.abc import Sequence

import numpy as np

from medgraph.core.notes import Note
from medgraph.reading.cells import is_missing
from medgraph.reading.layout import SAMPLE_ROWS
from medgraph.reading.numbers import NUMBER


def with_sound_quotes(content: bytes, separator: str, notes: list[Note]) -> bytes:
    """UTF-8 text in which every stray quote is escaped. Cells that really hold line breaks are left alone."""
    doubtful = _doubtful_lines(content, separator) if b'"' in content else []
    if not doubtful:
        return content
    text, mark = content.decode(), re.escape(separator)
    lines = text.split("\n")
    starts = np.cumsum([0, *(len(line) + 1 for line in lines)]).tolist()
    cell = rf'(?: *"(?:[^"]|"")*+" *?|(?! *")[^{mark}\n]*+)'
    record = re.compile(rf"{cell}(?:{mark}{cell})*(?=\n|\Z)")
    usual = [_cells(line, separator) for line in lines[:SAMPLE_ROWS] if separator in line]
    width, numeric = _shape(usual)

    def is_row(line: str) -> bool:
        cells = _cells(line, separator)
        if len(cells) < width or (len(cells) > width and not numeric):
            return False
        return sum(_is_number(cells[place]) for place in numeric) >= 0.8 * len(numeric)

    repaired, done = [], -1
    for line in doubtful:
        if line <= done:
            continue
        found = record.match(text, starts[line])
        spanned = found[0].split("\n") if found else []
        if found and not (len(spanned) > 1 and is_row(spanned[0]) and any(map(is_row, spanned[1:]))):
            done = line + len(spanned) - 1
            continue
        if lines[line].count('"') % 2:
            repaired.append(line + 1)
        lines[line] = separator.join('"' + part.replace('"', '""') + '"' for part in _cells(lines[line], separator))
    if repaired:
        notes.append(Note("stray_quotes", lines=repaired))
    return "\n".join(lines).encode()


def _doubtful_lines(content: bytes, separator: str) -> list[int]:
    """The lines whose quotes do not pair up around whole cells. Arrays make this cheap for a file that is sound."""
    letters = np.frombuffer(b"\n" + content + b"\n", np.uint8)
    quotes, ends = np.flatnonzero(letters == ord('"')), np.flatnonzero(letters == ord("\n"))
    counts = np.diff(np.searchsorted(quotes, ends))
    line = np.repeat(np.arange(len(counts)), counts)
    odd = counts % 2 == 1
    paired = ~odd[line]
    quotes, line = quotes[paired], line[paired]
    may_border = np.isin(np.arange(256), list(f'"\n{separator}'.encode()))
    misplaced = ~may_border[letters[quotes[::2] - 1]] | ~may_border[letters[quotes[1::2] + 1]]
    return np.union1d(np.flatnonzero(odd), line[::2][misplaced]).tolist()


def _cells(line: str, separator: str) -> list[str]:
    """One line's cells, where a quote counts only if its partner ends the cell. R writes an inner quote as \\"."""
    mark = re.escape(separator)
    pattern = rf' *(?:"((?:\\"|""|[^"])*)" *?|([^{mark}]*)){mark}'
    return [bare or re.sub(r'\\"|""', '"', inner) for inner, bare in re.findall(pattern, line + separator)]


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell.strip())) or is_missing(cell.strip())


def _shape(rows: Sequence[Sequence[str]]) -> tuple[int, list[int]]:
    """The usual number of cells in a row, and the places that usually hold numbers."""
    width = int(np.bincount([len(row) for row in rows]).argmax()) if rows else 2
    full = [row for row in rows if len(row) == width][1:]
    return width, [
        place for place in range(width) if sum(bool(NUMBER.fullmatch(row[place])) for row in full) > len(full) / 2
    ]
