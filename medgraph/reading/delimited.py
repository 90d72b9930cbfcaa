"""CSV, TSV and their kin."""

import csv
import gzip
import io
import itertools
import re
from pathlib import Path

import pandas as pd

from medgraph.core import limits
from medgraph.core.errors import MedgraphError
from medgraph.core.notes import Note
from medgraph.reading.cells import could_be_numbers, is_text
from medgraph.reading.decoding import detected_encoding
from medgraph.reading.layout import SAMPLE_ROWS, find_header, named_table
from medgraph.reading.numbers import marks_of, usual_mark
from medgraph.reading.quoting import with_sound_quotes

SEPARATORS = [",", ";", "\t", "|"]
DIALECT_SAMPLE = 20_000  # characters


def read(path: Path, encoding: str | None, notes: list[Note]) -> pd.DataFrame:
    content = _as_utf8(path, encoding, notes)
    separator = _separator(list(itertools.islice(_stream(content), SAMPLE_ROWS)))
    stream = _stream(with_sound_quotes(content, separator, notes))
    del content

    rows = list(itertools.islice(csv.reader(stream, delimiter=separator, skipinitialspace=True), SAMPLE_ROWS))
    top = find_header(rows)
    header = rows[top]
    limits.check(len(header), limits.TEXT_COLUMNS, "columns", "Save it as Parquet, or keep the columns that you need.")
    widths = [len(row) for row in rows[top + 1 :] if any(map(str.strip, row))]
    if widths and min(widths) == len(header) + 1 and any(row[-1].strip() for row in rows[top + 1 :] if row):
        header = ["", *header]  # R's write.table leaves out the name above its row labels
    if separator == " ":
        _refuse_short_lines(stream, top, len(" ".join(cell and "x" for cell in header).rstrip().split(" ")))
    stream.seek(0)
    for _ in itertools.islice(csv.reader(stream, delimiter=separator, skipinitialspace=True), top + 1):
        pass
    # Spare columns catch cells beyond the header, which would otherwise shift a row unnoticed.
    width = max([len(header), *widths]) + 1
    body = pd.read_csv(
        stream,
        sep=separator,
        header=None,
        names=range(width),
        index_col=False,
        dtype=None if separator == "," else "str",
        na_values=["", "NA"],
        keep_default_na=False,
        skipinitialspace=True,
        low_memory=False,
        nrows=limits.ROWS + 1,
    )
    beyond = body[len(header)].notna()  # after a gap, a cell is a side note
    if beyond.any():
        raise MedgraphError(
            f"data row {beyond.argmax() + 1} has more cells than the header has names. "
            f"Put quotes around values that hold {separator!r}, or name every column."
        )
    table = named_table(body, header, rows[:top], notes)
    if mark := _decimal_mark(table, separator, notes):
        table.attrs["decimal"] = mark
    return table


def _as_utf8(path: Path, encoding: str | None, notes: list[Note]) -> bytes:
    raw = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    chosen = encoding or detected_encoding(raw)
    text = raw.decode(chosen)
    if encoding is None and not text.isascii() and not chosen.lower().startswith("utf"):
        notes.append(Note("guessed_encoding", encoding=chosen))
    content = text.removeprefix("\ufeff").replace("\0", "").encode()
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def _stream(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8")  # StringIO takes 4 bytes a letter


def _separator(lines: list[str]) -> str:
    if not any(line.strip() for line in lines):
        raise MedgraphError("the file is empty.")
    sample = "".join(lines[: max(10, DIALECT_SAMPLE // max(map(len, lines)))])
    # What a cell holds says nothing about the separator, and apostrophes would be taken for quotes.
    sample = re.sub(r"""["'~\\]""", "", re.sub(r'(?<![^\s,;|])"(?:[^"\n]|"")*"(?![^\s,;|])', "x", sample))
    words = [len(line.split()) for line in sample.splitlines() if line.strip()]
    if not re.search(r"[;\t|]|\D,|,\D", sample) and sorted(words)[len(words) // 2] > 1:
        return " "
    return _only_separator(sample) or _likeliest_separator(sample)


def _only_separator(sample: str) -> str | None:
    """Where no other occurs, and every line has as many of it."""
    found = [separator for separator in SEPARATORS if separator in sample]
    is_plain = len(found) == 1 and len({line.count(found[0]) for line in sample.splitlines()}) == 1
    return found[0] if is_plain else None


def _likeliest_separator(sample: str) -> str:
    import clevercsv  # slow to import

    dialect = clevercsv.Detector().detect(sample, delimiters=SEPARATORS)
    if dialect is None or not dialect.delimiter:
        raise MedgraphError("no comma, semicolon, tab, bar or space separates its columns. Save it as CSV.")
    return str(dialect.delimiter)


def _refuse_short_lines(stream: io.TextIOWrapper, top: int, width: int) -> None:
    """Spaces cannot show which cell is empty."""
    stream.seek(0)
    reader = csv.reader(stream, delimiter=" ", skipinitialspace=True)
    for row in itertools.islice(reader, top + 1, None):
        if any(row) and len(row) < width:
            raise MedgraphError(
                f"spaces separate its columns, but line {reader.line_num} has fewer cells than the header has names. "
                "Write NA in empty cells and put quotes around names that hold spaces, or save it as CSV."
            )


def _decimal_mark(table: pd.DataFrame, separator: str, notes: list[Note]) -> str | None:
    """The file's one decimal mark, which settles the columns whose numbers all look like 1.234 or 1,234.

    With no evidence, a file with semicolons is refused, as those go with either mark. In others a point is a decimal
    point, and a doubtful comma stays text, to be refused if the column is used.
    """
    marks = {}
    for name, column in table.items():
        if is_text(column):
            cells = could_be_numbers(pd.Series(column.dropna().unique(), dtype="str").str.strip())
            marks[name] = marks_of(cells[cells.str.contains(r"\d")])
        elif column.dtype.kind == "f" and (column.iloc[:SAMPLE_ROWS] % 1 > 0).any():
            marks[name] = {"."}
    mark = usual_mark(marks.values())
    doubtful = [name for name, possible in marks.items() if len(possible) == 2]
    if mark is None and doubtful and separator == ";":
        raise MedgraphError(
            f"in column '{doubtful[0]}' it is unclear whether the point or comma marks decimals or thousands. "
            "Save the numbers with no thousands mark, or as an Excel workbook."
        )
    if mark == ",":
        notes += [Note("other_mark", name=name) for name, possible in marks.items() if possible == {"."}]
    return mark or ("." if separator == "," else None)
