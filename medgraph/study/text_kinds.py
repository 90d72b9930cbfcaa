"""Text that is neither a number nor a set of levels: detection limits, dates, tick-all answers and stray words."""

import re
from collections import Counter
from collections.abc import Sequence

from medgraph.core.arrays import Ints
from medgraph.core.errors import MedgraphError, StrayWords, UnusableColumn, quoted
from medgraph.core.notes import Note
from medgraph.reading.numbers import AMOUNT, AT_A_LIMIT, NUMBER
from medgraph.study.questions import answer

FEW_LEVELS = 7  # so few are harmless as levels, whatever they spell
_MEASURED = re.compile(AMOUNT, re.IGNORECASE)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{1,4}}([-/.])\d{{1,2}}\2\d{{1,4}}|(19|20)\d\d[-/]\d\d?|\d\d?/(19|20)\d\d|"
    rf"\d\d?[-/ ]?{_MONTH}[-/ ,]*\d{{0,4}}|"
    rf"{_MONTH}[-/ ]\d{{1,4}}(,? \d{{4}})?)([ T]\d\d?:\d\d.*)?|\d\d?:\d\d(:\d\d)?( ?[ap]m)?",
    re.IGNORECASE,
)
_TICKED_CODES = re.compile(r"\d{1,2}(( ?[,;|] ?| )\d{1,2})+")


def check_words(name: str, words: Sequence[str], counts: Ints) -> None:
    """Raise a question unless the different `words` of a column, held by `counts` rows each, can be its levels."""
    total = counts.sum()
    if len(words) > FEW_LEVELS and counts[[bool(_DATE.fullmatch(word)) for word in words]].sum() > total / 2:
        cure = f"Make it a number, such as days since entry, or take each as a level with {_as_nominal(name)}."
        raise UnusableColumn(name, "holds dates or times of day", cure, Note("not_numbers_or_levels"))
    _check_limits(name, words)
    _check_ticks(name, words)
    numeric = [bool(NUMBER.fullmatch(word)) for word in words]
    if all(numeric):
        example = next((word for word in words if "," in word), None)
        if example is not None:
            raise MedgraphError(
                f"In column '{name}' it is unclear whether the comma in '{example}' marks decimals or thousands. "
                "Save the numbers with a decimal point and no thousands mark."
            )
        return
    measured = [bool(_MEASURED.fullmatch(word)) for word in words]
    if sum(numeric) > 1 and (counts[numeric].sum() > total / 2 or sum(numeric) > max(2 * FEW_LEVELS, len(words) / 2)):
        measured = numeric
    elif all(measured) or sum(measured) <= max(2 * FEW_LEVELS, len(words) / 2):
        return
    stray = [word for word, is_number in zip(words, measured, strict=True) if not is_number]
    raise StrayWords(
        f"Column '{name}' holds numbers, but also {quoted(stray, 4)} (in {total - counts[measured].sum():,} of its "
        f"rows). Correct those cells, or declare them missing with {answer('missing_codes', name, [*stray[:8]])}, "
        "or give the column's levels in order.",
        stray,
    )


def _as_nominal(name: str) -> str:
    return answer("types", name, "nominal")


def _check_limits(name: str, words: Sequence[str]) -> None:
    limits = [word for word in words if AT_A_LIMIT.fullmatch(word)]
    n_measured = sum(bool(_MEASURED.fullmatch(word)) for word in words) if limits else 0
    # A short list such as 0, 1, 2+ is a set of bands, which the check for stray words deals with.
    if n_measured > 1 and (len(words) > FEW_LEVELS or not all(word.endswith("+") for word in limits)):
        raise MedgraphError(
            f"Column '{name}' holds numbers, but also values at a limit, such as {quoted(limits, 3)}. Those are known "
            "to be low or high, so leaving them out would bias the effects. Put a number in those cells, such as half "
            "of a lower limit, or group the values into bands and give their order with levels "
            f'(--levels "{name}=low,mid,high").'
        )


def _check_ticks(name: str, words: Sequence[str]) -> None:
    lists = [word for word in words if _TICKED_CODES.fullmatch(word)]
    if not all(word in lists or word.isdigit() for word in words[: 10 * FEW_LEVELS]):
        lists = []
    if not lists and len(words) > FEW_LEVELS:
        parts = {word: re.split(r" ?[,;|/+] ?", word) for word in words}
        uses = Counter(part for own in parts.values() for part in set(own))
        lists = [word for word, own in parts.items() if len(own) > 1 and all(uses[part] > 2 for part in own)]
        if len(lists) < len(words) / 3:
            return
    if lists:
        raise MedgraphError(
            f"Column '{name}' seems to hold several answers in one cell, such as {quoted(lists, 3)}. Give each answer "
            f"its own yes-or-no column, or take each combination as a level with {_as_nominal(name)}. If they are "
            "numbers, save them with a decimal point."
        )
