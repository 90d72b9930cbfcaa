"""How a column is named in a sentence or a table: by its label, and marked so that a document can set it apart."""

import re
from collections.abc import Iterable
from typing import Any

from medgraph.core.phrases import listed
from medgraph.study.study import Study

# Private-use characters, which `label_of` takes out of users' own text.
OPEN, CLOSE = "\ue000", "\ue001"
_MARKS = re.compile(f"[{OPEN}{CLOSE}]")


def label_of(study: Study, name: str) -> str:
    """A column's label, or else its name. With visits, an earlier measurement keeps the words that say when."""
    column = study.variables[name].column if name in study.variables else name
    return plain(study.labels.get(column, column) + name.removeprefix(column))


def named(study: Study, name: str) -> str:
    return f"{OPEN}{label_of(study, name)}{CLOSE}"


def all_named(study: Study, names: Iterable[str], most: int = 12) -> str:
    return listed((named(study, name) for name in names), most)


def plain(text: str) -> str:
    """For the terminal, figures, JSON and CSV files."""
    return _MARKS.sub("", text)


def plain_record(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: plain_record(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain_record(item) for item in value]
    return plain(value) if isinstance(value, str) else value


def spans(text: str) -> list[tuple[str, bool]]:
    """The pieces of a text, each with whether it names a column."""
    pieces = re.split(f"{OPEN}([^{OPEN}{CLOSE}]*){CLOSE}", text)
    return [(plain(piece), place % 2 == 1) for place, piece in enumerate(pieces) if piece]
