"""Lists and counts in words, which error messages and the report share."""

from collections.abc import Iterable


def listed(names: Iterable[object], most: int = 12) -> str:
    """'a', 'a and b', 'a, b and c'."""
    words = [str(name) for name in names]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"
