"""Text that stands for numbers: its decimal mark, and any unit that it carries."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from medgraph.core.arrays import Floats

_WITH_POINT = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?|[+-]?(?i:inf|infinity)"
_WITH_COMMA = r"[+-]?(\d+,?\d*|,\d+)([eE][+-]?\d+)?|[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"
NUMBER = re.compile(f"{_WITH_POINT}|{_WITH_COMMA}")
AMOUNT = r"[+-]?\d*[.,]?\d+(e[+-]?\d+)?( ?[^\d\s<>+,;-][^\d\s]*\d?)?"
AT_A_LIMIT = re.compile(
    rf"([<>≤≥]=?|(less|more|greater) than|below|above|under|over) ?({AMOUNT}|[a-z ]+)|\d+ ?\+|"
    r"[bu]?l?lo[dq]|b[dq]l|blq|n\.?d\.?|(not |non-?|un)detect\w*",
    re.IGNORECASE,
)

_CURRENCY = r"[A-Z]{0,2}[$¢-¥₠-₿]|(?:USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|CNY|INR|SEK|NOK|DKK|ZAR|BRL|Rs\.?|kr\.?)"
_WORD = r"(?:[^\W\d_]|[%‰°$¢-¥₠-₿])+(?:(?<=m)\^?[23])?\.?"
_DRESSED = re.compile(
    rf"(?P<sign>[+-]?)(?P<before>{_CURRENCY})? ?"
    rf"(?P<number>[+-]?(?:\d{{1,3}}(?:[ '\u2019]\d{{3}})+(?:[.,]\d+)?|[\d.,]*\d))"
    rf"(?P<gap> ?)(?P<after>(?:(?:[x×] ?)?10\^?\d+(?=/)|{_WORD})?(?:/[\w.^]+)*(?: {_WORD})?)"
)
_IN_BRACKETS = re.compile(rf"\(((?:{_CURRENCY}).*\d)\)")  # an accountant's negative sum
# After a number, these make a rank, a date or a time of day.
_NOT_A_UNIT = re.compile(
    r"st|nd|rd|th|[ap]m|jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sept?|oct|nov|dec|"
    r"(septem|octo|novem|decem)ber|(or|and) .*"
)
MOST_OPTIONS = 20  # of a question that says to tick all that apply


def as_numbers(cells: pd.Series, mark: str | None = None) -> tuple[Floats, str] | None:
    """Distinct cells as floats, with their one unit, or None if they are text. `mark` is the file's decimal mark."""
    found = _without_unit(cells)
    if found is None:
        return None
    bare, unit, marks = found
    if marks == {","} and (mark == "." or _are_lists(bare, beyond_doubt=mark == ",")):
        return None
    if len(marks) == 1:
        (mark,) = marks
    elif mark is None:
        if bare.str.contains(",", regex=False).any() and unit not in ("$", "£"):
            return None
        mark = "."
    bare = bare.str.replace(",", "") if mark == "." else bare.str.replace(".", "").str.replace(",", ".")
    return bare.astype(float).to_numpy(), unit


def marks_of(cells: pd.Series) -> set[str]:
    """The decimal marks that these cells could hold: both for 1,234, and none for words, lists and whole numbers."""
    found = _without_unit(cells)
    if found is None or not found[0].str.contains("[.,]").any():
        return set()
    bare, _, marks = found
    return set() if marks == {","} and _are_lists(bare, beyond_doubt=False) else marks


def usual_mark(marks: Iterable[set[str]]) -> str | None:
    """The mark of most of the columns that leave no doubt."""
    votes = Counter(mark for possible in marks if len(possible) == 1 for mark in possible)
    return None if votes["."] == votes[","] else votes.most_common(1)[0][0]


def units_of(cells: Iterable[str]) -> list[str]:
    """The different units that the cells carry, with "" for a bare number. Empty unless every cell is a number."""
    parts = _split(cells)
    return [] if parts is None else _units(parts)


def _without_unit(cells: pd.Series) -> tuple[pd.Series, str, set[str]] | None:
    """The bare numbers, their unit, and the decimal marks that read them all."""
    if not cells.str.isascii().all():
        cells = cells.str.normalize("NFKC").str.replace("−", "-")
    if cells.str.fullmatch(r"\d{16,}").any():  # long identifiers would lose digits
        return None
    if marks := _possible_marks(cells):
        return cells, "", marks
    parts = _split(cells)
    if parts is None or len(units := _units(parts)) != 1:
        return None
    bare = pd.Series(
        [part["sign"] + re.sub("[ '\u2019]", "", part["number"]) for part in parts], cells.index, dtype="str"
    )
    if not bare.str.contains("[.,]").any() and any(map(_is_code, parts)):
        return None
    marks = _possible_marks(bare)
    return (bare, units[0], marks) if marks else None


def _possible_marks(cells: pd.Series) -> set[str]:
    patterns = {".": _WITH_POINT, ",": _WITH_COMMA}
    return {
        mark
        for mark, pattern in patterns.items()
        # The first few cells nearly always decide against a mark, and save reading the rest.
        if all(re.fullmatch(pattern, cell) for cell in cells.iloc[:5]) and cells.str.fullmatch(pattern).all()
    }


def _split(cells: Iterable[str]) -> list[re.Match[str]] | None:
    parts = []
    for cell in cells:
        owed = _IN_BRACKETS.fullmatch(cell)
        part = _DRESSED.fullmatch(f"-{owed[1]}" if owed else cell)
        if part is None or (part["after"].startswith("/") and part["after"][1].isdigit()):
            return None
        if _NOT_A_UNIT.fullmatch(part["after"].casefold().strip(" .")):
            return None
        parts.append(part)
    return parts


def _units(parts: list[re.Match[str]]) -> list[str]:
    units: dict[str, str] = {}
    for part in parts:
        unit = f"{part['before'] or ''} {part['after']}".strip()
        if unit or part["number"].strip("0.,"):  # zero is zero in any unit
            # "1 year" and "2 Years" have one unit, but "m" and "ms" are two.
            units.setdefault(re.sub(r"(?<=\w\w)s\b|\.$", "", unit.casefold()), unit)
    return list(units.values())


def _is_code(part: re.Match[str]) -> bool:
    """Whether letters joined to a whole number make a name, as in 1a, 20s or 007AB, where 5g and 5mg are amounts."""
    letters = part["after"]
    if part["gap"] or part["before"] or not letters.isalpha():
        return False
    return letters not in "ghlLm" if len(letters) == 1 else bool(re.match(r"0\d", part["number"]))


def _are_lists(cells: pd.Series, *, beyond_doubt: bool) -> bool:
    """Whether cells such as 1,2 and 3 are the options that people ticked, and not numbers with a decimal comma."""
    if not cells.str.fullmatch(r"(0|[1-9]\d?)(,[1-9]\d?)?").all():
        return False
    answers = [[int(option) for option in cell.split(",")] for cell in cells]
    pairs = [answer for answer in answers if len(answer) == 2]
    alone = {answer[0] for answer in answers if len(answer) == 1}
    seconds = {second for _, second in pairs}
    if seconds == {5} or any(first == second for first, second in pairs):  # half points, or an option twice
        return False
    if alone and seconds <= alone:
        return True
    ascending = all(0 < first < second <= MOST_OPTIONS for first, second in pairs)
    return ascending and (not beyond_doubt or bool(np.mean([second in alone for second in seconds]) >= 0.5))
