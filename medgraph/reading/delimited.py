"""CSV, TSV and their kin."""

import csv
import io
import itertools
from pathlib import Path

import chardet
import pandas as pd

from medgraph.core import limits
from medgraph.core.errors import MedgraphError
from medgraph.reading.cells import settle_decimal_mark
from medgraph.reading.layout import SAMPLE_ROWS, find_header, named_table

SEPARATORS = [",", ";", "\t", "|"]
DIALECT_SAMPLE = 20_000  # characters


def read(path: Path) -> pd.DataFrame:
    import clevercsv

    raw = path.read_bytes()
    text = raw.decode(chardet.detect(raw, max_bytes=len(raw) + 1, prefer_superset=True)["encoding"] or "utf-8")
    del raw
    stream = io.TextIOWrapper(io.BytesIO(text.replace("\0", "").encode()), "utf-8")  # StringIO takes 4 bytes a letter
    del text
    lines = list(itertools.islice(stream, SAMPLE_ROWS))
    if not any(line.strip() for line in lines):
        raise MedgraphError("the file is empty.")
    sample = "".join(lines[: max(10, DIALECT_SAMPLE // max(map(len, lines)))])
    dialect = clevercsv.Detector().detect(sample, delimiters=SEPARATORS)
    if dialect is None or not dialect.delimiter:
        raise MedgraphError("no comma, semicolon, tab or bar separates its columns. Save it as CSV.")
    separator = dialect.delimiter

    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    top = find_header(rows)
    header = rows[top]
    limits.check(len(header), limits.COLUMNS, "columns", "Keep the columns that the analysis needs.")
    widths = [len(row) for row in rows[top + 1 :] if any(map(str.strip, row))]
    if widths and min(widths) == len(header) + 1 and any(row[-1].strip() for row in rows[top + 1 :] if row):
        header = ["", *header]  # R's write.table leaves out the name above its row labels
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
    beyond = body.iloc[:, len(header) :].notna().any(axis=1)
    if beyond.any():
        raise MedgraphError(
            f"data row {beyond.argmax() + 1} has more cells than the header has names. "
            f"Put quotes around values that hold {separator!r}, or name every column."
        )
    return settle_decimal_mark(named_table(body, header, rows[:top]), separator)
