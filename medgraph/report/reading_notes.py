"""The words of the notes on reading a file."""

from collections.abc import Callable

from medgraph.core.errors import quoted

READING_WORDS: dict[str, Callable[..., str]] = {
    "respelt": lambda name, found, read_as: f"In '{name}', {quoted(found)} was read as {quoted(read_as)}.",
    "skipped_above": lambda titles: f"Skipped above the header: {quoted(title[:40] for title in titles)}.",
    "skipped_below": lambda text: f"Skipped below the data: '{text[:40]}'.",
    "from_reading": lambda text: text,
}
