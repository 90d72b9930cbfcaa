"""Rows that summarise the others, whatever they are called and wherever they stand.

Layout only makes a row a suspect. It goes if its numbers are a statistic of the other rows, by more than chance
could give, or if it is plainly a label and not a participant.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medgraph.core.arrays import Floats, Ints
from medgraph.reading.cells import could_be_numbers, distinct_cells, is_text
from medgraph.reading.numbers import as_numbers

Mask = NDArray[np.bool_]
EDGE = 12  # rows at either end that are always looked at
SAMPLE = 1000  # rows that show what is usual in a column
MOST_COLUMNS = 40  # of numbers, which is evidence enough
MOST_SUSPECTS = 500
# How likely a participant may be to match a statistic as well as a row does, with a label or many gaps, and without.
CHANCE_IF_LABELLED, CHANCE = 2e-3, 1e-6
_STATISTIC = re.compile(
    r"(grand |sub-? ?)?(totals?|sums?|means?|averages?|avg|median|n|count|s\.?[de]\.?|std?\.? ?(dev\w*)?|min(imum)?|"
    r"max(imum)?|(25|50|75)%|q[13])( ?\(.*\))?:?",
    re.IGNORECASE,
)


class Suspects(NamedTuple):
    numbers: list[Floats]  # the columns that hold numbers, perhaps among a few words
    groups: list[Ints]  # the columns that hold a few levels
    odd: Mask  # a rare level, or a gap in a column that has few
    named: Mask  # a rare level
    titled: Mask  # the name of a statistic among other words, which may be a participant's all the same: "Max"
    labelled: Mask  # a word, where the other rows have a number or a code
    certain: Mask  # that word names a statistic, or is alone in its row


class Cell(NamedTuple):
    column: Floats
    value: float
    slack: float  # half of the last digit that it shows
    chance: float  # roughly how often a participant would have this value
    is_new: bool  # no other row has it


def summary_rows(frame: pd.DataFrame) -> Mask:
    """Which rows of a frame with cleaned columns are summaries or remarks."""
    if len(frame) < 5:
        return np.zeros(len(frame), bool)
    suspects = _suspects(frame)
    found = suspects.certain.copy()
    if not suspects.numbers:
        return found
    doubted = suspects.labelled | suspects.titled | found | _unlike_participants(suspects)
    if doubted.sum() > MOST_SUSPECTS:
        return found
    pending = set(np.flatnonzero(doubted & ~found).tolist()) | _neighbours(found)
    while pending:
        beside = _neighbours(found)
        new = [row for row in sorted(pending) if _is_summary(row, suspects, doubted, found, row in beside)]
        if not new:
            break
        found[new] = doubted[new] = True
        pending = (pending - set(new)) | _neighbours(found)
    return found


def _neighbours(found: Mask) -> set[int]:
    rows = np.flatnonzero(found).tolist()
    return {near for row in rows for near in (row - 1, row + 1) if 0 <= near < len(found) and not found[near]}


def _suspects(frame: pd.DataFrame) -> Suspects:
    n = len(frame)
    few = min(max(EDGE, n // 10), n // 2, MOST_SUSPECTS // 2)
    numbers, groups = [], []
    odd, named, titled, labelled, certain = (np.zeros(n, bool) for _ in range(5))
    blank = frame.isna().to_numpy()
    for place, (_, column) in enumerate(frame.items()):
        if np.count_nonzero(blank[:, place]) <= few:
            odd |= blank[:, place]
        if column.dtype.kind in "iuf":
            numbers.append(column.to_numpy(float, na_value=np.nan))
        if not is_text(column):
            continue
        codes, cells = distinct_cells(column)
        counts = np.bincount(codes + 1, minlength=len(cells) + 1)[1:]
        words = ~cells.str.contains(r"\d").to_numpy()
        if counts[words].sum() <= few < counts.sum() - counts[words].sum():
            values = _leading_numbers(cells, frame.attrs.get("decimal"))
            if np.isfinite(values).sum() > len(values) / 2:
                numbers.append(np.append(values, np.nan)[codes])
            rows = np.flatnonzero(np.append(words, False)[codes])
            odd[rows] = True
            for row in rows[blank[rows].argmin(axis=1) == place]:  # a label comes first in its row
                labelled[row] = True
                alone = (~blank[row]).sum() == 1 and frame.shape[1] > 2
                certain[row] |= alone or bool(_STATISTIC.fullmatch(cells[codes[row]]))
        elif len(cells) <= few + 10:
            groups.append(codes)
        rare = counts <= max(1, few // 4)
        if counts[rare].sum() <= few:
            named |= np.append(rare, False)[codes]
        if words.any() and place < 2:
            titled |= np.append(rare & cells.str.fullmatch(_STATISTIC.pattern, case=False).to_numpy(), False)[codes]
    return Suspects(numbers[:MOST_COLUMNS], groups[:3], odd | named | titled, named, titled, labelled, certain)


def _leading_numbers(cells: pd.Series, mark: str | None) -> Floats:
    """The number that each cell starts with, so that "50.2 (9.8)" is a mean."""
    values = np.full(len(cells), np.nan)
    starts = could_be_numbers(cells.str.extract(r"^[$£€]?(-?[\d.,]*\d)(?:[ %(±]|$)", expand=False).dropna())
    if found := as_numbers(starts, mark):
        values[starts.index] = found[0]
    return values


def _unlike_participants(suspects: Suspects) -> Mask:
    """Odd rows and those at either end, if a number in them is unlike its column's, or all of them are central."""
    n = len(suspects.odd)
    edge = min(EDGE, n // 4)
    looked_at = suspects.odd.copy()
    looked_at[:edge] = looked_at[n - edge :] = True
    rows, others = np.flatnonzero(looked_at), np.flatnonzero(~looked_at)
    if len(others) < 2:
        return suspects.odd
    others = others[:: 1 + len(others) // SAMPLE]
    cells, usual = (np.array([column[chosen] for column in suspects.numbers]) for chosen in (rows, others))
    with np.errstate(invalid="ignore", over="ignore"):
        low, high = np.fmin.reduce(usual, axis=1)[:, None], np.fmax.reduce(usual, axis=1)[:, None]
        unusual = np.abs(cells - (low + high) / 2) > high - low
        for decimals in range(4):
            coarse = ~(np.abs(usual - usual.round(decimals)) > 1e-9).any(axis=1, keepdims=True)
            unusual |= coarse & (np.abs(cells - cells.round(decimals)) > 1e-9)
        mean = np.nansum(usual, axis=1, keepdims=True) / (~np.isnan(usual)).sum(axis=1, keepdims=True)
        central = ~(np.abs(cells - mean) > (high - low) / 6).any(axis=0)
    looked_at[rows] = unusual.any(axis=0) | (central & suspects.odd[rows])
    return looked_at


def _is_summary(row: int, suspects: Suspects, doubted: Mask, found: Mask, beside_one: bool) -> bool:
    columns = [column for column in suspects.numbers if np.isfinite(column[row])]
    if len(columns) < (1 if suspects.odd[row] else 2):
        return False
    rest = ~(found | suspects.labelled)
    rest[row] = False
    cells = [_judged(column, row, rest) for column in columns]
    # Next to a summary, a rare word is taken for a label. That finds the minimum under the mean.
    titled = bool(suspects.titled[row] or (beside_one and suspects.named[row]))
    labelled = titled or bool(suspects.labelled[row])
    lacks_a_level = any(codes[row] < 0 or codes[row] not in codes[rest] for codes in suspects.groups[:1])
    if not (any(cell.is_new for cell in cells) or (labelled and lacks_a_level and len(cells) > 2) or titled):
        return False  # it holds nothing that a participant does not
    is_bare = len(cells) < len(suspects.numbers) / 2 and (lacks_a_level or not suspects.groups)
    bound = CHANCE_IF_LABELLED if labelled or is_bare else CHANCE
    if np.prod([cell.chance for cell in cells]) > bound:
        return False
    for others, is_all in _summarised(row, suspects, doubted, found):
        # Many groups are tried, so one of them must fit better.
        if np.count_nonzero(others) >= 3 and _chance_of_match(cells, others, labelled) <= bound / (
            1 if is_all else 100
        ):
            return True
    return False


def _judged(column: Floats, row: int, rest: Mask) -> Cell:
    value, others = column[row], column[rest & np.isfinite(column)]
    slack = 0.5001 * 10.0 ** -next((d for d in range(9) if abs(value - round(value, d)) < 1e-10), 8)
    span = np.ptp(others) if len(others) else 0
    if not span:
        return Cell(column, value, slack, 1, False)
    is_far = abs(value - others.mean()) > span + slack
    if is_far or (value != round(value) and np.all(others == others.round())):
        return Cell(column, value, slack, 1e-3, True)
    chance = max(np.mean(np.abs(others - value) <= slack), min(1, 4 * slack / span))
    return Cell(column, value, slack, float(chance), value not in others)


def _summarised(row: int, suspects: Suspects, doubted: Mask, found: Mask) -> Iterator[tuple[Mask, bool]]:
    """The sets of rows that this one might summarise, and whether each is all of them, or else a run or a level."""
    start = stop = row
    while start > 0 and doubted[start - 1]:
        start -= 1
    while stop + 1 < len(doubted) and doubted[stop + 1]:
        stop += 1
    place = np.arange(len(doubted))
    block = (start <= place) & (place <= stop)
    # Other suspects may be summaries too, or participants.
    exclusions = [doubted | block, found | block, found | (place == row), suspects.odd | doubted | block]
    for excluded in {mask.tobytes(): mask for mask in exclusions}.values():
        yield ~excluded, True
        above, below = np.flatnonzero(excluded[:start]), stop + 1 + np.flatnonzero(excluded[stop + 1 :])
        yield ~excluded & (place > (above[-1] if len(above) else -1)) & (place < start), False
        yield ~excluded & (place < (below[0] if len(below) else len(place))) & (place > stop), False
        for codes in suspects.groups if suspects.odd[row] else ():
            levels = np.flatnonzero(np.bincount(codes[~excluded] + 1)) - 1
            for level in [codes[row]] if codes[row] in levels else levels[:6]:
                yield ~excluded & (codes == level), False


def _chance_of_match(cells: list[Cell], others: Mask, labelled: bool) -> float:
    """How unlikely it is that one statistic of those rows gives nearly all of these cells. It is 1 if none does."""
    allowed = len(cells) // 4  # cells that may differ, such as a code or a row number
    chances: dict[str, list[float]] = {}
    for seen, cell in enumerate(cells, 1):
        values = cell.column[others & np.isfinite(cell.column)]
        statistics = _statistics(values, with_ranks=labelled) if len(values) > 1 else {}
        matched = {name for name, value in statistics.items() if abs(cell.value - value) <= cell.slack}
        if matched & {"sum", "mean", "count"}:
            matched.add("a mixture")  # such as the mean of an age and the sum of a flag
        for name in matched:
            chances.setdefault(name, []).append(cell.chance)
        if max(map(len, chances.values()), default=0) < seen - allowed:
            return 1
    return min(float(np.prod(found)) for found in chances.values() if len(found) >= len(cells) - allowed)


def _statistics(values: Floats, *, with_ranks: bool) -> dict[str, float]:
    n, sd = len(values), values.std(ddof=1)
    found = {"count": n, "sum": values.sum(), "mean": values.mean(), "sd": sd, "variance": sd**2}
    found |= {"population sd": values.std(), "standard error": sd / n**0.5}
    if with_ranks:  # a participant can hold these, so they count only beside a label
        names = ["minimum", "lower quartile", "median", "upper quartile", "maximum"]
        found |= dict(zip(names, np.quantile(values, [0, 0.25, 0.5, 0.75, 1]), strict=True))
    return found
