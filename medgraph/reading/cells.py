"""Text cells become numbers, levels or missing values."""

import re
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd

from medgraph.core.errors import MedgraphError, quoted
from medgraph.core.notes import Note

MISSING = frozenset(
    ["", ".", "na", "n/a", "n.a.", "<na>", "nan", "null", "missing", "#n/a", "#null!", "#div/0!", "#value!", "#num!"]
)
# Among words these can be real levels, as in + and -.
MISSING_AMONG_NUMBERS = frozenset(["-", "--", "–", "—", "?", ".."])

_WITH_POINT = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?|[+-]?(?i:inf|infinity)"
_WITH_COMMA = r"[+-]?(\d+,?\d*|,\d+)([eE][+-]?\d+)?|[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"
NUMBER = re.compile(f"{_WITH_POINT}|{_WITH_COMMA}")
_UNSEEN = re.compile(r"[\x00-\x08\x0e-\x1f\u200b\ufeff]")
_GENOTYPE = re.compile(r"(\w)\1", re.IGNORECASE)


def clean_text(text: str) -> str:
    """Composed accents, single spaces, and nothing invisible."""
    return " ".join(_UNSEEN.sub("", unicodedata.normalize("NFC", text)).split())


def fold(text: str) -> str:
    """The form under which two spellings are one word. In AA, Aa and aa the case is the meaning."""
    text = unicodedata.normalize("NFKC", clean_text(text))
    return text if _GENOTYPE.fullmatch(text) else text.casefold().removesuffix(".") or text


def check_distinct(names: list[str]) -> None:
    repeated = [name for name, uses in Counter(names).items() if uses > 1]
    if repeated:
        raise MedgraphError(f"More than one column is named {quoted(repeated)}. Give each column its own name.")


def is_missing(text: str) -> bool:
    return text.casefold() in MISSING


def is_text(column: pd.Series) -> bool:
    return column.dtype == object or isinstance(column.dtype, pd.StringDtype)


def clean_column(column: pd.Series, notes: list[Note]) -> pd.Series:
    """Numbers where every cell is one, else text with one spelling a level. Other kinds of column pass through."""
    if not is_text(column):
        return column
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind in ("boolean", "date", "datetime"):
        return column.convert_dtypes() if kind == "boolean" else pd.to_datetime(column, utc=True)
    codes, distinct = pd.factorize(column.astype("str"))
    cells = pd.Series(distinct, dtype="str").str.strip()
    numbers = _as_numbers(cells)
    if numbers is not None:
        values = np.append(numbers, np.nan)[codes]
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
    return pd.Series(levels[codes], column.index, dtype="str", name=column.name)


def _as_numbers(cells: pd.Series) -> np.ndarray | None:
    """The cells as floats, if one decimal mark reads them all and the other mark would not read them differently."""
    if not cells.str.isascii().all():
        cells = cells.str.normalize("NFKC").str.replace("−", "-")
    cells = cells.mask(cells.str.lower().isin(MISSING | MISSING_AMONG_NUMBERS))
    present = cells.dropna()
    if present.str.fullmatch(r"\d{16,}").any():  # long identifiers would lose digits
        return None
    point = present.str.fullmatch(_WITH_POINT).all()
    comma = present.str.fullmatch(_WITH_COMMA).all()
    if point and not (comma and present.str.contains(",", regex=False).any()):
        return cells.str.replace(",", "").astype(float).to_numpy()
    if comma and not point:
        return cells.str.replace(".", "").str.replace(",", ".").astype(float).to_numpy()
    return None


def settle_decimal_mark(frame: pd.DataFrame, separator: str) -> pd.DataFrame:
    """Rewrite the columns whose numbers all look like 1.234 or 1,234, by the mark that the other columns use.

    With no evidence, a file with semicolons is refused, as those go with either mark. In others a point is a decimal
    point, and a doubtful comma stays text, to be refused if the column is used.
    """
    doubtful, marks = [], {"."} if separator == "," else set()
    for name in frame.columns:
        if not is_text(frame[name]):
            continue
        cells = pd.Series(frame[name].dropna().unique(), dtype="str").str.strip()
        cells = cells[~cells.str.lower().isin(MISSING | MISSING_AMONG_NUMBERS)]
        point, comma = cells.str.fullmatch(_WITH_POINT).all(), cells.str.fullmatch(_WITH_COMMA).all()
        if point != comma:
            marks = (marks - {"."} if separator == "," and comma else marks) | {"." if point else ","}
        elif point and cells.str.contains("[.,]").any():
            doubtful.append(name)
    if len(marks) != 1:
        if doubtful and separator == ";":
            raise MedgraphError(
                f"in column '{doubtful[0]}' it is unclear whether the point or comma marks decimals or thousands. "
                "Save the numbers with no thousands mark, or as an Excel workbook."
            )
        return frame
    thousands = "," if marks == {"."} else "."
    return frame.assign(**{name: frame[name].str.replace(thousands, "").str.replace(",", ".") for name in doubtful})
