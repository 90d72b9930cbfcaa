"""The error class, and the checks of plain arguments that raise it."""

import difflib
import numbers
from collections.abc import Iterable, Mapping

from medgraph.core.notes import Note


class MedgraphError(ValueError):
    """Something that the user can put right. The message names the cause and the cure."""


class NothingLeft(MedgraphError):
    """Every column that was asked for is set aside. The public functions add each one's reason to the message."""

    def __init__(self, message: str, set_aside: Mapping[str, Note]) -> None:
        super().__init__(message)
        self.set_aside = set_aside


class UnusableColumn(MedgraphError):
    """A column that no model can take. Where only a pattern chose it, it is set aside with `reason`."""

    def __init__(self, name: str, problem: str, cure: str, reason: Note) -> None:
        super().__init__(f"Column '{name}' {problem}. {cure}")
        self.problem, self.reason = problem, reason


class StrayWords(MedgraphError):
    """A column that would be numbers but for these words."""

    def __init__(self, message: str, words: list[str]) -> None:
        super().__init__(message)
        self.words = words


def quoted(items: Iterable[object], most: int = 8) -> str:
    """The items in quotes, cut short where there are many."""
    shown = [f"'{item}'" for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def nearest(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the known names closest to a misspelt one, or else lists them."""
    spelling = {str(item).casefold(): item for item in known}
    close = difflib.get_close_matches(str(name).casefold(), spelling)
    if close:
        return f"Did you mean {' or '.join(repr(str(spelling[match])) for match in close)}?"
    if not spelling:
        return "There is none to choose from."
    return f"Choose from {quoted(spelling.values(), 12)}."


def check_choice(argument: str, value: object, allowed: Iterable[str]) -> None:
    choices = list(allowed)
    if value not in choices:
        raise MedgraphError(f"{argument} cannot be {value!r}. Choose from {quoted(choices)}.")


def check_flag(argument: str, value: object) -> None:
    if type(value).__name__ != "bool":  # NumPy's has this name too
        raise MedgraphError(f"{argument} must be True or False, not {value!r}.")


def check_whole(argument: str, value: object, least: int, most: int) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise MedgraphError(f"{argument} must be a whole number from {least:,} to {most:,}, not {value!r}.")


def check_between(argument: str, value: object, low: float, high: float) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not low < float(value) < high:
        raise MedgraphError(f"{argument} must be a number above {low:g} and below {high:g}, not {value!r}.")


def check_seed(seed: object) -> None:
    check_whole("seed", seed, 0, 2**63 - 1)
