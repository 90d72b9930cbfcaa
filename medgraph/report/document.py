"""The parts of a report, apart from how it is set. Any text may hold column names, as `names.py` marks them."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd


class Paragraph(NamedTuple):
    text: str
    is_note: bool = False  # set smaller


class Bullets(NamedTuple):
    items: Sequence[str]


class Table(NamedTuple):
    key: str  # unique in a report, in lower-case letters, digits and underscores; it names the table's CSV file
    caption: str
    cells: pd.DataFrame  # of text; the first column heads the rows, and leading spaces indent a row under the one above
    notes: Sequence[str] = ()


class Figure(NamedTuple):
    key: str  # it names the figure's files
    caption: str


class Section(NamedTuple):
    key: str  # its anchor
    title: str
    blocks: Sequence[Block]


Block = Paragraph | Bullets | Table | Figure | Section


class Verdict(NamedTuple):
    """How far to trust a finding."""

    sentence: str
    strengths: Sequence[str]
    weaknesses: Sequence[str]
