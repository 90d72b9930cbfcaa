"""The words of the notes on reading a file."""

from collections.abc import Callable

from medgraph.core.errors import quoted


def _starts(texts: list[str]) -> str:
    return quoted(text[:40] for text in texts)


READING_WORDS: dict[str, Callable[..., str]] = {
    "respelt": lambda name, found, read_as: f"In '{name}', {quoted(found)} was read as {quoted(read_as)}.",
    "skipped_above": lambda titles: f"Skipped above the header: {quoted(title[:40] for title in titles)}.",
    "skipped_below": lambda text: f"Skipped below the data: '{text[:40]}'.",
    "skipped_headings": lambda texts: f"Skipped as further rows of the header: {_starts(texts)}.",
    "skipped_beside": lambda texts: f"Skipped beside the table, in columns with no name: {_starts(texts)}.",
    "skipped_summaries": lambda texts: f"Skipped as summaries or remarks, and not participants: {_starts(texts)}.",
    "skipped_columns": lambda names: f"Left out {quoted(names)}, where a row does not hold one plain value.",
    "stray_quotes": lambda lines: f"A quotation mark with no partner was read as text, on line {quoted(lines)}.",
    "guessed_encoding": lambda encoding: (
        f"The text was read as {encoding}. If letters look wrong, name the right one with encoding (--encoding)."
    ),
    "repeated_name": lambda name, renamed: f"More than one column is named '{name}', so they are {quoted(renamed)}.",
    "unit_dropped": lambda name, unit: f"'{name}' was read as numbers, in {unit}.",
    "mixed_units": lambda name, units: (
        f"'{name}' stays text, as its numbers are in different units: {quoted(unit or 'none' for unit in units)}. "
        "To use it, convert them to one unit."
    ),
    "other_mark": lambda name: f"'{name}' has decimal points, but most of the file has decimal commas. Check it.",
    "labelled_missing": lambda labels, names: (
        f"Codes labelled {quoted(labels)} are missing values, in {quoted(names)}."
    ),
    "labelled_answer": lambda labels, names: (
        f"{quoted(labels)} was kept as an answer in {quoted(names)}. If it is none, list it in missing_codes."
    ),
    "from_reading": lambda text: text,
}
