"""Words from the command line become the functions' arguments.

Commas separate names, unless a column's name has them.
"""

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from medgraph.core.errors import MedgraphError
from medgraph.study.roles import ColumnNames


def to_arguments(given: dict[str, Any], columns: ColumnNames) -> dict[str, Any]:
    def names(words: list[str]) -> list[str]:
        return [
            name.strip()
            for word in words
            for name in ([word] if columns.find(word) else word.split(","))
            if name.strip()
        ]

    def groups(words: list[str]) -> list[list[str]]:
        """Each word is a group. So is each bracket of [a,b][c], and each part of a,b;c."""
        parts = [
            part for word in words for part in ([word] if columns.find(word) else re.split(r"^\[|\]\s*\[|\]$|;", word))
        ]
        return [names([part]) for part in parts if part.strip()]

    def pair(word: str) -> tuple[str | None, str]:
        """NAME=VALUE, cut at the sign that leaves a column's name before it."""
        signs = [match.start() for match in re.finditer("=", word)]
        if not signs or columns.find(word):
            return None, word
        cut = next((sign for sign in signs if columns.find(word[:sign])), signs[0])
        return word[:cut], word[cut + 1 :]

    def by_name(option: str, convert: Callable[[str], Any], bare: bool = False) -> Callable[[list[str]], Any]:
        def parse(words: list[str]) -> Any:
            pairs = [pair(word) for word in words]
            if bare and len(pairs) == 1 and pairs[0][0] is None:
                return convert(pairs[0][1])
            for name, value in pairs:
                if name is None:
                    raise MedgraphError(f"--{option} takes NAME=VALUE, not '{value}'.")
            return {name: convert(value) for name, value in pairs}

        return parse

    def missing_codes(words: list[str]) -> dict[str, list[str]]:
        codes: dict[str, list[str]] = {}
        for name, values in map(pair, words):
            codes.setdefault(name or "*", []).extend(_items(values))
        return codes

    def several(words: list[str]) -> list[str]:
        """a=x,b=y as two words."""
        return [
            part
            for word in words
            for part in (
                [word] if columns.find(pair(word)[0]) and word.count("=") < 2 else re.split(r",(?=[^,]*=)", word)
            )
        ]

    converters: dict[str, Callable[[Any], Any]] = {
        **dict.fromkeys(["candidates", "baseline", "confounders", "mediator", "variables"], names),
        **dict.fromkeys(["order", "generators", "compare", "required", "forbidden"], groups),
        **dict.fromkeys(
            ["fractions", "delta", "shift"], lambda words: [_number(item) for word in words for item in _items(word)]
        ),
        "types": lambda words: by_name("types", str)(several(words)),
        "levels": by_name("levels", _items),
        "offset": by_name("offset", str, bare=True),
        "mediator_value": by_name("mediator-value", _number, bare=True),
        "center": lambda words: by_name("center", _number)(several(words)),
        "structural_zeros": lambda words: [by_name("structural-zeros", str)(several([word])) for word in words],
        "missing_codes": missing_codes,
        "criterion": _number,
        "priors": _priors,
    }
    return {name: converters[name](value) if name in converters else value for name, value in given.items()}


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _number(text: str) -> float | str:
    """Text that is no number stays text, for the function to take as a level or to refuse."""
    try:
        return float(text)
    except ValueError:
        return text


def _priors(text: str) -> Any:
    try:
        if text.lstrip().startswith("{"):
            return json.loads(text)
        return (tomllib.loads if text.lower().endswith(".toml") else json.loads)(Path(text).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise MedgraphError(f"--priors takes JSON, or a JSON or TOML file, and '{text}' is neither: {error}.") from None
