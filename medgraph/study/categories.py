"""Numbers that only label categories, such as numbered sites, and so must not be taken as a slope."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from medgraph.core import limits
from medgraph.core.arrays import Floats
from medgraph.study.names import names_grouping, names_quantity
from medgraph.study.questions import answer

CHANCE = 1e-4
ROUGH_SHARE = 0.4  # of the differences between the codes, left over by a smooth curve
ROWS_A_CODE = 4


def ask_about_categories(name: str, values: Floats, counts: Floats, responses: Sequence[Floats] = ()) -> str | None:
    """The question about a column that would be continuous. `responses` are variables that it would help to predict."""
    is_named = names_grouping(name)
    if not (is_named or responses or values[0] > 1.9e7):
        return None
    present = ~np.isnan(values)
    distinct = np.unique(values[present])
    if len(distinct) < 3 or distinct[0] < 0 or np.any(distinct != np.round(distinct)):
        return None
    if_real = f"If it is a real amount, say {answer('types', name, 'continuous')}."
    if _are_dates(distinct):
        return f"Column '{name}' seems to hold dates written as 20240131. Make it a number of days. {if_real}"
    if counts[present].sum() < (2 if is_named else ROWS_A_CODE) * len(distinct):
        return None
    if is_named:
        cause = "by its name"
    elif names_quantity(name) or (distinct[0] >= 1900 and distinct[-1] <= 2100) or len(distinct) > limits.LEVELS:
        return None
    elif any(_jumps_between_codes(values, response, counts) for response in responses):
        cause = "as the other variables jump from each of its numbers to the next"
    else:
        return None
    cure = (
        f"say {answer('types', name, 'nominal')}" if len(distinct) <= limits.LEVELS else "group them, or give it as id"
    )
    return (
        f"Column '{name}' seems, {cause}, to number {len(distinct):,} categories, and a slope in those numbers would "
        f"mean nothing. If so, {cure}. {if_real}"
    )


def _are_dates(distinct: Floats) -> bool:
    year, month, day = distinct // 10_000, distinct // 100 % 100, distinct % 100
    return bool(np.all((year >= 1900) & (year <= 2100) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)))


def _jumps_between_codes(values: Floats, response: Floats, counts: Floats) -> bool:
    """The lack-of-fit F test of a polynomial, on ranks so that a skewed response cannot mislead it."""
    from scipy.special import fdtrc

    seen = ~np.isnan(values) & ~np.isnan(response) & (counts > 0)
    ranks, counts = pd.Series(response[seen]).rank().to_numpy(), counts[seen]
    distinct, code = np.unique(values[seen], return_inverse=True)
    k, n = len(distinct), counts.sum()
    if k < 6 or n < 2 * k:
        return False
    sizes = np.bincount(code, counts)
    means = np.bincount(code, counts * ranks) / sizes
    degree = min(k // 4, 6)
    place = np.linspace(-1, 1, k)
    curve = np.polynomial.Legendre.fit(place, means, degree, w=np.sqrt(sizes))(place)
    rough, between = sizes @ (means - curve) ** 2, sizes @ (means - sizes @ means / n) ** 2
    within = counts @ (ranks - means[code]) ** 2
    if within == 0 or rough <= ROUGH_SHARE * between:
        return False
    return bool(fdtrc(k - degree - 1, n - k, rough / (k - degree - 1) / (within / (n - k))) < CHANCE)
