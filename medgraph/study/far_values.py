"""Numbers that are not measurements: codes for no answer, and wild values.

Both lie beyond a gap at one end of a column. The gap is judged against the column's own tail, taken to be Pareto, which
is heavier than most natural tails. A value with the look of a code, or one that repeats, needs less of a gap.
"""

import re

import numpy as np

from medgraph.core.arrays import Floats

_LONG_CODE = re.compile(r"([6-9])\1+|([1-5])\2{2,}|9[6-8]|9{2,}\d|9{2,}\.9+|8{2,}\.8+")
MOST_CODES, MOST_WILD = 9, 3  # different values at one end
CODE_CHANCE, WILD_CHANCE = 3e-4, 1e-5
WILD_INFLUENCE = 0.25  # the least share of the sum of squares that decides a result
TAIL_ROWS = 60


def far_values(values: Floats, counts: Floats) -> list[float]:
    """The values that seem not to be measurements. Each row stands for `counts` observations, and NaN is missing."""
    distinct = np.unique(values)
    distinct = distinct[: np.searchsorted(distinct, np.nan)]
    if len(distinct) < 3 or not _has_a_suspect(distinct):
        return []
    frequency = np.bincount(np.searchsorted(distinct, values), counts)[: len(distinct)]
    low, high = 0, len(distinct)
    while high - low > 2:  # from the outside in, as one code can hide another
        kept = distinct[low:high], frequency[low:high]
        if found := _far_at_top(*kept, sign=1):
            high -= found
        elif found := _far_at_top(-kept[0][::-1], kept[1][::-1], sign=-1):
            low += found
        else:
            break
    if low < high and distinct[low] == 0 and _zero_is_a_code(distinct[low:high], frequency[low:high]):
        low += 1
    return [*distinct[:low].tolist(), *distinct[high:].tolist()]


def _zero_is_a_code(values: Floats, frequency: Floats) -> bool:
    """As it is under amounts that never come near it, such as blood pressures."""
    rest, rows = values[1:], frequency[1:]
    if len(rest) < 10 or frequency[0] > rows.sum() / 2:
        return False
    mean = np.average(rest, weights=rows)
    spread = np.sqrt(np.average((rest - mean) ** 2, weights=rows))
    return bool(rest[0] > 3 * spread and mean > 6 * spread)


def lost_thousands(values: Floats) -> tuple[float, float] | None:
    """A whole and a fractional value, if the points seem to have marked thousands, as in 922 beside 1.015."""
    values = values[~np.isnan(values)]
    is_whole = values == np.round(values)
    hundreds, fractions = np.abs(values[is_whole & (np.abs(values) >= 100)]), np.abs(values[~is_whole])
    if len(hundreds) < 5 or not len(fractions) or hundreds.max() >= 1000 or fractions.min() < 1:
        return None
    has_two, has_three = (np.abs(fractions - fractions.round(places)) < 1e-9 for places in (2, 3))
    # Read as thousands, they must carry on from the whole numbers. Imputed means lie among them.
    carry_on = 1000 * fractions.min() < 5 * hundreds.max() and np.mean(fractions >= 100) < 0.1
    return (hundreds.max(), fractions.min()) if has_three.all() and has_two.mean() < 0.5 and carry_on else None


def _is_long_code(value: float) -> bool:
    return bool(_LONG_CODE.fullmatch(f"{abs(value):.7g}" if abs(value) < 1e6 else f"{abs(value):.0f}"))


def _looks_like_code(value: float) -> bool:
    return value in (7, 8, 9) or (-10 < value < 0 and value == round(value)) or _is_long_code(value)


def _has_a_suspect(distinct: Floats) -> bool:
    """A quick test that nearly every clean column fails."""
    if _looks_like_code(distinct[0]) or _looks_like_code(distinct[-1]):
        return True
    if distinct[0] == 0 and distinct[1] > (distinct[-1] - distinct[1]) / 10:
        return True
    depth = min(MOST_WILD, (len(distinct) - 1) // 2)
    low, high = distinct[depth], distinct[-1 - depth]
    return bool(max(low - distinct[0], distinct[-1] - high) > (high - low) / 2)


def _far_at_top(values: Floats, frequency: Floats, sign: int) -> int:
    """How many of the highest values are far. The low end comes negated, with a sign of -1."""
    # Codes at the other end would stretch the range that this end is held against.
    start = 0
    while start < len(values) - 3 and values[start] < 0 and _is_other_code(values, start):
        start += 1
    values, frequency = values[start:], frequency[start:]
    for size in range(1, min(MOST_CODES, len(values) - 2) + 1):
        rest, rows = values[:-size], frequency[:-size]
        far, repeats = values[-size:], frequency[-size:]
        coded = all(_looks_like_code(sign * value) for value in far)
        if coded and _are_codes(rest, rows, far, repeats, sign):
            return size
        if size <= MOST_WILD and _are_wild(rest, rows, far, repeats, sign):
            return size
    return 0


def _is_other_code(values: Floats, place: int) -> bool:
    return _is_long_code(values[place]) and values[place] < 2 * values[len(values) // 2] - values[-2]


def _are_codes(rest: Floats, rows: Floats, far: Floats, repeats: Floats, sign: int) -> bool:
    gap, span, step = far[0] - rest[-1], rest[-1] - rest[0], _step(rest)
    n_far, is_long = repeats.sum(), _is_long_code(far[0])
    apart = gap > (max(3 * step, min(span, 100) / 10) if is_long else 1.5 * step)
    if sign < 0 and far[0] > 0 >= rest[-1]:  # the only negative values
        if far[-1] == -rest[0] and not is_long:  # a scale from -2 to 2, unless it is a yes or no with a few -1
            return bool(len(rest) == 2 and far[-1] == 1 and n_far < min(rows.sum() / 20, rows.min() / 4))
        if far[0] > 60 or far[-1] < span / 200 or (apart and gap > span / (2 if n_far > 2 else 1)):
            return True
        is_tail = len(far) > 2 and far[0] <= 2 and np.all(np.diff(far) <= 2) and rest[-1] == 0
        if is_tail or (n_far < 5 and gap <= 3 * step and span < 30):
            return False
        if _lie_under_a_floor(-rest[::-1], rows[::-1], far, repeats):
            return True
    elif not is_long:
        # A single digit is a code only above a short scale with no holes, such as 1 to 5.
        if sign < 0:
            return bool(gap > span and n_far > 1)
        if rest[0] < 0 or np.any(np.diff(rest) != 1) or n_far > rows.sum() / 2:
            return False
        # A hole between two well-filled values is no accident. Counts start at zero, and have holes more often.
        if apart and min(n_far, rows[-1]) >= (5 if rest[0] >= 1 else 12):
            return True
        if gap >= span and rows[-1] > rows.sum() / 10 and n_far >= 5:
            return True
        if gap > 2 * span and rows[-1] > rows.sum() / 20 and (far[0] == 9 or n_far > 2):
            return True
    if not apart:
        return False
    if is_long and gap > 5 * span:
        return True
    if gap <= span and n_far < 3:
        return False
    # The chance that a measurement lands on such a value.
    landing = 10.0 ** (1 - len(f"{abs(far[0]):.0f}")) * (1 if np.all(rest == np.round(rest)) else 0.1)
    if 0 <= rest[0] < 1 and sign > 0 and not is_long:  # counts start at zero too, and often skip a number
        landing = 1000
    return _tail_chance(rest, rows, far[0], n_far) * landing < CODE_CHANCE


def _lie_under_a_floor(rest: Floats, rows: Floats, far: Floats, repeats: Floats) -> bool:
    """Whether small negative numbers are something other than the thinning tail of a change score."""
    top, n_far = rest[-1], repeats.sum()
    if top < 6 or n_far < (5 if top < 30 else 3):
        return False
    if repeats.max() > 3 * rows[0] + 4:
        return True
    tapers = len(far) > 1 and far[0] == 1 and np.all(np.diff(far) <= 2)
    # A change score that reached so far up, with so many near zero, would reach further down.
    is_crowded = rows[rest <= top / 12].sum() > rows.sum() / 12 if top >= 10 else rows[0] > 1.5 * rows[1:].max()
    return bool(is_crowded and not tapers and n_far < rows.sum() / 8 and far[-1] < top / 3)


def _are_wild(rest: Floats, rows: Floats, far: Floats, repeats: Floats, sign: int) -> bool:
    n, weight = rows.sum(), min(repeats.max(), 3)
    # Positive amounts have no long tail towards zero, so less evidence is needed there.
    towards_zero = sign < 0 and far[-1] <= 0
    least_gap = (rest[-1] - rest[0]) * (0.5 if towards_zero and weight == 3 else 1)
    if far[0] - rest[-1] <= least_gap or repeats.sum() > max(1, n / 10):
        return False
    mean = rows @ rest / n
    own = repeats @ (far - mean) ** 2
    if own < WILD_INFLUENCE * (own + rows @ (rest - mean) ** 2):
        return False
    if far[0] - rest[-1] <= 2 * _step(rest):  # the next point of a coarse scale
        return False
    allowance = 1 if not towards_zero else 1000 if far[0] > rest[-1] / 5 else 100
    return _tail_chance(rest, rows, far[0], weight) < WILD_CHANCE * allowance


def _step(rest: Floats) -> float:
    """The usual distance between neighbouring values near the top."""
    return float(np.median(np.diff(rest[-6:])))


def _tail_chance(rest: Floats, rows: Floats, value: float, repeats: float) -> float:
    """The chance of so wide a gap under the top `repeats` observations.

    The logs of a Pareto tail have exponential spacings. Their scale is estimated from the k values below the gap, as by
    Hill's estimator, and the ratio of a new spacing to their sum exceeds r with chance (1 + r) ** -k.
    """
    step = _step(rest)
    if rows[0] > rows.sum() / 4:  # a pile of zeros says nothing of the tail
        rest, rows = rest[1:], rows[1:]
    reached = np.cumsum(rows)
    k = min(TAIL_ROWS, reached[-1] / 3)
    low, high, start = rest[np.searchsorted(reached, [0.05 * reached[-1], 0.75 * reached[-1], reached[-1] - k])]
    origin = low - max(high - low, step)
    above = rest > start
    excess = rows[above] @ np.log((rest[above] - origin) / (start - origin))
    # Rounding ties the top values, and hides up to a step of each one's excess.
    if rows[rest >= start].max() > 1:
        excess += k * np.log1p(step / 2 / (start - origin))
    gap = np.log((value - origin) / (rest[-1] - origin))
    return float((1 + repeats * gap / excess) ** -k) if excess > 0 else 1.0
