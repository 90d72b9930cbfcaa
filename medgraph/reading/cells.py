"""Text cells become numbers, levels or missing values."""

import re
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd

from medgraph.core.arrays import Ints
from medgraph.core.notes import Note
from medgraph.reading.numbers import as_numbers

_SPREADSHEET_ERRORS = "#n/a #null! #div/0! #value! #num! #ref! #name? #spill! #calc! #error! #field! #getting_data"
_THEIR_TRANSLATIONS = "#nv #wert! #bezug! #zahl! #valeur! #nom? #nombre! #n/d #¡div/0! #¡valor! #¡ref! #¿nombre?"
MISSING = frozenset(["", ".", "na", "n/a", "n.a.", "<na>", "nan", "null", "missing"]) | frozenset(
    f"{_SPREADSHEET_ERRORS} {_THEIR_TRANSLATIONS}".split()
)
# Among words these can be real levels, as in + and -.
MISSING_AMONG_NUMBERS = frozenset(["-", "--", "–", "—", "?", ".."])

_UNSEEN = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\u200b\ufeff]")
_GENOTYPE = re.compile(r"(\w)\1", re.IGNORECASE)


def clean_text(text: str) -> str:
    """Composed accents, single spaces, and nothing invisible."""
    return " ".join(_UNSEEN.sub("", unicodedata.normalize("NFC", text)).split())


def fold(text: str) -> str:
    """The form under which two spellings are one word. In AA, Aa and aa the case is the meaning."""
    text = unicodedata.normalize("NFKC", clean_text(text))
    return text if _GENOTYPE.fullmatch(text) else text.casefold().removesuffix(".") or text


def is_missing(text: str) -> bool:
    return text.casefold() in MISSING


def is_text(column: pd.Series) -> bool:
    return column.dtype == object or isinstance(column.dtype, pd.StringDtype)


def distinct_cells(column: pd.Series) -> tuple[Ints, pd.Series]:
    """Each row's place among the column's different cells, or -1 if it is empty, and those cells as text."""
    if column.dtype == object and pd.api.types.infer_dtype(column) not in ("string", "floating", "integer"):
        column = column.map(str, na_action="ignore")  # bytes and lists, too
    codes, distinct = pd.factorize(column.astype("str"))
    return codes, pd.Series(distinct, dtype="str").str.strip()


def could_be_numbers(cells: pd.Series) -> pd.Series:
    """The cells less those that, among numbers, mean that there is none."""
    absent = cells.str.lower().isin(MISSING | MISSING_AMONG_NUMBERS)
    return cells[~absent] if absent.any() else cells


def clean_column(column: pd.Series, notes: list[Note]) -> pd.Series:
    """Numbers where every cell is one, else text with one spelling a level. Other kinds of column pass through.

    A column from a text file carries that file's decimal mark, as `attrs["decimal"]`.
    """
    if not is_text(column):
        return column
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind in ("boolean", "date", "datetime"):
        return column.convert_dtypes() if kind == "boolean" else pd.to_datetime(column, utc=True, errors="coerce")
    codes, cells = distinct_cells(column)
    present = could_be_numbers(cells)
    found = as_numbers(present, column.attrs.get("decimal"))
    if found is not None:
        numbers = np.full(len(cells) + 1, np.nan)
        numbers[present.index], unit = found
        if unit:
            notes.append(Note("unit_dropped", name=column.name, unit=unit))
        values = numbers[codes]
        whole = np.all(np.abs(values) < 2**53) and np.all(values == np.round(values))
        return pd.Series(values.astype(np.int64) if whole else values, column.index, name=column.name)

    words = [clean_text(cell) for cell in cells]
    frequency: Counter[str] = Counter()
    for word, count in zip(words, np.bincount(codes[codes >= 0]).tolist(), strict=True):
        if not is_missing(word):
            frequency[word] += count
    usual: dict[str, str] = {}
    for word in sorted(frequency, key=lambda word: (-frequency[word], word)):
        usual.setdefault(fold(word), word)
    respelt = sorted(word for word in frequency if usual[fold(word)] != word)
    if respelt:
        notes.append(Note("respelt", name=column.name, found=respelt, read_as=[usual[fold(w)] for w in respelt]))
    levels = np.array([*(None if is_missing(word) else usual[fold(word)] for word in words), None], dtype=object)
    text = pd.Series(pd.array(levels, dtype="str").take(codes), column.index, name=column.name)
    if "decimal" in column.attrs:
        text.attrs["decimal"] = column.attrs["decimal"]
    return text
