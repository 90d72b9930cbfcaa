"""Words from the command line become the functions' arguments.

Commas separate names, unless a column's name has them.
"""

import json
import re
import tomllib
from collections.abc import Callable
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any

from medgraph.core.errors import MedgraphError
from medgraph.core.options import OPTIONS, Spelling
from medgraph.study.roles import ColumnNames


def to_arguments(given: dict[str, Any], columns: ColumnNames) -> dict[str, Any]:
    return {name: _converted(name, words, columns) for name, words in given.items()}


def _converted(name: str, words: Any, columns: ColumnNames) -> Any:
    match OPTIONS[name].spelling:
        case Spelling.NUMBER_OR_TEXT:
            return _number(words)
        case Spelling.DOCUMENT:
            return _document(name, words)
        case Spelling.NAMES:
            return _names(words, columns)
        case Spelling.ONE_OR_NAMES:
            names = _names(words, columns)
            return names[0] if len(names) == 1 else names
        case Spelling.LEVELS:
            return words if len(words) > 1 else _items(words[0])
        case Spelling.ONE_OR_BY_OUTCOME:
            if len(words) == 1 and not columns.find(_pair(words[0], columns)[0] or ""):
                return words[0]
            return _by_name(name, words, str, columns)
        case Spelling.GROUPS:
            return _groups(words, columns)
        case Spelling.NUMBERS:
            return [_number(item) for word in words for item in _items(word)]
        case Spelling.TEXT_BY_NAME:
            return _by_name(name, _split_pairs(words, columns), str, columns)
        case Spelling.NUMBER_BY_NAME:
            return _by_name(name, _split_pairs(words, columns), _number, columns)
        case Spelling.LIST_BY_NAME:
            return _by_name(name, words, _items, columns)
        case Spelling.TERMS_BY_NAME:
            return _terms_by_name(name, words, columns)
        case Spelling.ONE_OR_TEXT_BY_NAME:
            return _one_or_by_name(name, words, str, columns)
        case Spelling.ONE_OR_NUMBER_BY_NAME:
            return _one_or_by_name(name, words, _number, columns)
        case Spelling.ALL_OR_LIST_BY_NAME:
            lists: dict[str, list[str]] = {}
            for word in words:
                column, values = _pair(word, columns)
                lists.setdefault(column or "*", []).extend(_items(values))
            return lists
        case Spelling.CELLS:
            return [_by_name(name, _split_pairs([word], columns), str, columns) for word in words]
    return words  # the parser has converted the other forms


def _names(words: list[str], columns: ColumnNames) -> list[str]:
    return [name for word in words for name in ([word.strip()] if columns.find(word) else _items(word))]


def _groups(words: list[str], columns: ColumnNames) -> list[list[str]]:
    """Each word is a group. So is each bracket of [a,b][c], and each part of a,b;c."""
    parts = [
        part for word in words for part in ([word] if columns.find(word) else re.split(r"^\[|\]\s*\[|\]$|;", word))
    ]
    return [_names([part], columns) for part in parts if part.strip()]


def _pair(word: str, columns: ColumnNames) -> tuple[str | None, str]:
    """NAME=VALUE, cut at the sign that leaves a column's name before it."""
    signs = [match.start() for match in re.finditer("=", word)]
    if not signs or columns.find(word):
        return None, word
    cut = next((sign for sign in signs if columns.find(word[:sign])), signs[0])
    return word[:cut], word[cut + 1 :]


def _split_pairs(words: list[str], columns: ColumnNames) -> list[str]:
    """a=x,b=y as two words."""
    parts: list[str] = []
    for word in words:
        is_one_pair = columns.find(_pair(word, columns)[0]) and word.count("=") < 2
        parts += [word] if is_one_pair else re.split(r",(?=[^,]*=)", word)
    return parts


def _by_name(option: str, words: list[str], convert: Callable[[str], Any], columns: ColumnNames) -> dict[str, Any]:
    values = {}
    for word in words:
        name, value = _pair(word, columns)
        if name is None:
            raise MedgraphError(f"--{option.replace('_', '-')} takes NAME=VALUE, not '{value}'.")
        values[name] = convert(value)
    return values


def _terms_by_name(option: str, words: list[str], columns: ColumnNames) -> dict[str, list[str]]:
    """A model that is named again gets more terms."""
    terms: dict[str, list[str]] = {}
    for word in words:
        for model, text in _by_name(option, [word], str, columns).items():
            terms.setdefault(model, []).extend(_terms(text, columns))
    return terms


def _terms(text: str, columns: ColumnNames) -> list[str]:
    """Cut at each comma that is not within a column's name."""
    marks = [-1, *(mark.start() for mark in re.finditer("[,:()]", text)), len(text)]
    # A name starts after one of these marks and ends at another, or just after one if it ends in a bracket.
    names = [
        range(start + 1, stop)
        for start, end in combinations(marks, 2)
        for stop in (end, end + 1)
        if "," in text[start + 1 : stop].strip(", ") and columns.find(text[start + 1 : stop])
    ]
    cuts = [mark for mark in marks[1:-1] if text[mark] == "," and not any(mark in name for name in names)]
    terms = (text[start + 1 : stop].strip() for start, stop in pairwise([-1, *cuts, len(text)]))
    return [term for term in terms if term]


def _one_or_by_name(option: str, words: list[str], convert: Callable[[str], Any], columns: ColumnNames) -> Any:
    if len(words) == 1 and _pair(words[0], columns)[0] is None:
        return convert(words[0])
    return _by_name(option, words, convert, columns)


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _number(text: str) -> float | str:
    """Text that is no number stays text, for the function to take as a level or to refuse."""
    try:
        return float(text)
    except ValueError:
        return text


def _document(option: str, text: str) -> Any:
    try:
        if text.lstrip().startswith("{"):
            return json.loads(text)
        return (tomllib.loads if text.lower().endswith(".toml") else json.loads)(Path(text).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise MedgraphError(
            f"--{option} takes JSON, or a JSON or TOML file, and '{text}' is neither: {error}."
        ) from None
