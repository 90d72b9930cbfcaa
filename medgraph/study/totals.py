"""Rows that sum up other rows: the margins of a table of counts, and summaries under a frame.

Both are known by their arithmetic, whatever they are called.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from medgraph.core import limits
from medgraph.core.arrays import Flags, Floats, Ints, row_keys
from medgraph.study.variables import grouped

CHANCE, MARGIN_CHANCE = 1e-4, 1e-3
MOST_SUMMARY_ROWS = 12
COLUMNS_COMPARED = 8


def margin_rows(frame: pd.DataFrame, counts: Floats, in_use: Sequence[str], count: str) -> Flags:
    """Margins over an unused column count too, as they would double the observations."""
    found = {str(name): grouped(cells) for name, cells in frame.items() if name != count}
    found = {name: own for name, own in found.items() if name in in_use or len(own[1]) <= limits.LEVELS}
    margins = np.zeros(len(frame), bool)
    while True:
        kept = np.flatnonzero(~margins)
        columns = {name: (codes[kept] + 1, [None, *labels]) for name, (codes, labels) in found.items()}
        keys = [columns[name][0] for name in in_use]
        suspects = _suspects(list(columns.values()), counts[kept])
        rows = next((rows for rows in suspects if _are_sums(rows, keys, counts[kept])), None)
        if rows is None:
            return margins
        margins[kept[rows]] = True


def _suspects(columns: list[tuple[Ints, list[object]]], counts: Floats) -> list[Flags]:
    """The rows with one label, in one column or in any. A margin holds at least as much as all the other rows."""
    half, anywhere, in_one = counts.sum() / 2, dict[object, Flags](), []
    for codes, labels in columns:
        totals = np.bincount(codes, counts, len(labels))
        if np.count_nonzero(totals) < 3:
            continue
        numbers = [label for label in labels if isinstance(label, int | float)]
        for place in np.flatnonzero(totals >= half / 2):
            label, rows = labels[place], codes == place
            if label is None or isinstance(label, str):
                anywhere[label] = anywhere.get(label, False) | rows
            inner = isinstance(label, int | float) and min(numbers) < label < max(numbers)
            if totals[place] >= half and not inner:
                in_one.append(rows)
    return [*(rows for rows in anywhere.values() if half <= counts[rows].sum() < 2 * half), *in_one]


def _are_sums(rows: Flags, keys: list[Ints], counts: Floats) -> bool:
    """Whether each of these rows counts all the others that agree with it, but for the labels of margins."""
    if counts[rows].sum() % counts[~rows].sum():
        return False
    summed_over = [rows & ~np.isin(key, key[~rows]) for key in keys]
    pattern = row_keys([own.astype(np.int8) for own in summed_over], len(rows))
    log_chance = 0.0
    for kind in np.unique(pattern[rows]):
        own = rows & (pattern == kind)
        matched = [key for key, over in zip(keys, summed_over, strict=True) if not over[own.argmax()]]
        cell = np.unique(row_keys(matched, len(rows)), return_inverse=True)[1]
        stated, actual = np.bincount(cell, counts * own), np.bincount(cell, counts * ~rows)
        if np.any((stated != actual) & (stated > 0)):
            return False
        # Two Poisson counts of mean m are equal with chance near 1 / sqrt(4 pi m).
        log_chance -= np.log(4 * np.pi * stated[stated > 0]).sum() / 2
        if len(keys) - len(matched) > 1:  # no real cell has labels of its own in two columns
            log_chance += np.log(CHANCE)
    return bool(log_chance < np.log(MARGIN_CHANCE))


def n_summary_rows(frame: pd.DataFrame, in_use: Sequence[str]) -> int:
    """How many rows at the foot hold the totals, means and the like of those above. The treatment is named first."""
    longest = min(MOST_SUMMARY_ROWS, len(frame) - 10)
    if longest < 1:
        return 0
    arms = grouped(frame[in_use[0]])[0]
    # A summary brings a value of the treatment that no participant has.
    is_new = (arms[-longest:] < 0) | (arms[-longest:] > arms[:-longest].max())
    if not is_new.any():
        return 0
    columns = [_numbers(frame[name]) for name in in_use[:COLUMNS_COMPARED]]
    for size in range(longest, 0, -1):
        body = [column[:-size][np.isfinite(column[:-size])] for column in columns]
        pairs = [(own, column[-size:]) for own, column in zip(body, columns, strict=True) if len(own) > 1]
        is_labelled = np.isnan(columns[0][-size:]) & is_new[-size:]
        if len(pairs) > 1 and _are_summaries(pairs, is_labelled):
            return size
    return 0


def _numbers(cells: pd.Series) -> Floats:
    try:
        if not pd.api.types.is_numeric_dtype(cells.dtype):
            codes, labels = grouped(cells)
            numbers = pd.to_numeric(pd.Series(list(map(str, labels)), dtype=object), errors="coerce")
            return np.append(numbers.to_numpy(float), np.nan)[codes]
        return cells.to_numpy(float, na_value=np.nan)
    except TypeError, ValueError:
        return np.full(len(cells), np.nan)


def _are_summaries(columns: list[tuple[Floats, Floats]], is_labelled: Flags) -> bool:
    """Each column comes as the body's values and the foot's. Every row must match, and one beyond chance."""
    statistics: dict[int, Floats] = {}
    is_sure = False
    for row, labelled in enumerate(is_labelled):
        matches, chance, n_cells = np.True_, 1 / len(columns[0][0]) if labelled else 1.0, 0
        for place, (body, foot) in enumerate(columns):
            if not np.isfinite(foot[row]):
                continue
            if place not in statistics:
                statistics[place] = _statistics(body)
            decimals = len(np.format_float_positional(foot[row], 8).partition(".")[2])
            rounding = 0.51 * 10.0**-decimals + 1e-9 * abs(foot[row])
            matches = matches & (np.abs(statistics[place] - foot[row]) <= rounding)
            if not matches.any():
                return False
            chance *= (1 + np.sum(np.abs(body - foot[row]) <= rounding)) / (1 + len(body))
            n_cells += 1
        is_sure |= n_cells > 1 and chance < CHANCE and bool(np.asarray(matches)[:-5].any())
        # A participant can have the least value of everything, so such a row cannot open the block.
        if row == 0 and not labelled and not (n_cells > 1 and chance < 100 * CHANCE):
            return False
    return is_sure


def _statistics(values: Floats) -> Floats:
    """The five quantiles come last."""
    n, sd = len(values), values.std(ddof=1)
    moments = [n, values.sum(), values.mean(), sd, values.std(), sd**2, sd / np.sqrt(n)]
    return np.array([*moments, *np.quantile(values, [0, 0.25, 0.5, 0.75, 1])])
