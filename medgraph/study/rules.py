"""Whether one column follows from another by a rule, such as a cut, with at most a few recording errors.

A rule must stand against two rivals: chance among all the columns that are tried, and a strong but smooth dependence.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from medgraph.core.arrays import Flags, Floats, Ints

FEW_VALUES = 7  # a number with no more is taken as categories
CHANCE = 1e-3  # for all the columns together
# Errors are counted against the rows outside the commonest value, so that a rare outcome gets no credit for its zeros.
MOST_ERRORS, MOST_ERRORS_AT_A_CUT = 0.08, 0.3
STRONG_ERROR_RATE = 0.05  # of a binary mediator with an AUC of 0.95
STRONG_SLOPE = 4.5  # log odds for each SD, of a continuous one with an AUC a little over 0.95
STRONG_GROUP_SLOPE = 10.0  # of a binary mediator on an outcome with which its correlation is a little over 0.9
LEAST_LEAD = 5.0  # of a cut over the smooth rival, in log likelihood
MOST_TIED = 0.25  # the share of the rows that may lie on the cuts
FEWEST_FOR_CATEGORIES, FEWEST_FOR_A_COPY = 60, 15
NEAR_COPY = 0.998  # a rank correlation


class Rule(NamedTuple):
    kind: str  # copy, cut, two_cuts, categories or grouping
    errors: float  # the share of the rows that break it
    is_sure: bool  # if not, it is beyond chance, but a strong mediator could show it too


class Doubt(NamedTuple):
    """What weakens the evidence for a rule."""

    n_columns: int
    design_effect: float

    def allows(self, log_odds: float, log_rules: float = 0.0) -> bool:
        """`log_rules` counts the rules that one column could have followed, which clusters do not make fewer."""
        return bool(log_odds / self.design_effect - log_rules > np.log(self.n_columns / CHANCE))


def find_rule(column: Floats, target: Floats, nominal: tuple[bool, bool], doubt: Doubt) -> Rule | None:
    """`nominal` says of each whether its values are mere labels. Rows that lack either are passed over."""
    known = ~np.isnan(column + target)
    column, target = column[known], target[known]
    codes, target_codes = (np.unique(values, return_inverse=True)[1] for values in (column, target))
    if not (codes.any() and target_codes.any()):
        return None
    has_groups, target_has_groups = (
        is_nominal or own.max() < FEW_VALUES for is_nominal, own in zip(nominal, (codes, target_codes), strict=True)
    )
    if has_groups and target_has_groups:
        return _best([_by_category(codes, target_codes, doubt), _as_grouping(_by_category(target_codes, codes, doubt))])
    if target_has_groups:
        return _by_cuts(column, target_codes, STRONG_SLOPE, doubt)
    if has_groups:
        return _as_grouping(_by_cuts(target, codes, STRONG_GROUP_SLOPE, doubt))
    return _as_copy(codes, target_codes, doubt)


def _best(rules: Sequence[Rule | None]) -> Rule | None:
    return max(filter(None, rules), key=lambda rule: rule.is_sure, default=None)


def _as_grouping(rule: Rule | None) -> Rule | None:
    return None if rule is None else rule._replace(kind="grouping")


def midranks(codes: Ints) -> Floats:
    """As shares of the rows."""
    sizes = np.bincount(codes)
    return ((np.cumsum(sizes) - sizes / 2) / len(codes))[codes]


def _table(rows: Ints, columns: Ints) -> Ints:
    width = columns.max() + 1
    return np.bincount(rows * width + columns, minlength=(rows.max() + 1) * width).reshape(-1, width)


def _n_uncommon(labels: Ints) -> int:
    return int(len(labels) - np.bincount(labels).max())


def _log_odds(labels: Ints, n_errors: int) -> float:
    """Against one given rule's getting so many of the labels right, were they shuffled."""
    n, sizes = len(labels), np.bincount(labels)
    shuffles = special.gammaln(n + 1) - special.gammaln(sizes + 1).sum()
    near_misses = -np.log(n + 1) - special.betaln(n - n_errors + 1, n_errors + 1)  # log of n choose n_errors
    return float(shuffles - near_misses - n_errors * np.log(max(len(sizes) - 1, 1)))


def _by_category(groups: Ints, labels: Ints, doubt: Doubt) -> Rule | None:
    table, n = _table(groups, labels), len(labels)
    n_errors = int(n - table.max(axis=1).sum())
    if n_errors > MOST_ERRORS * _n_uncommon(labels):
        return None
    if not doubt.allows(_log_odds(labels, n_errors), len(table) * np.log(table.shape[1])):
        return None
    is_sure = n >= FEWEST_FOR_CATEGORIES if n_errors == 0 else special.bdtr(n_errors, n, STRONG_ERROR_RATE) < 0.01
    return Rule("categories", n_errors / n, bool(is_sure))


def _by_cuts(numbers: Floats, labels: Ints, slope: float, doubt: Doubt) -> Rule | None:
    """The labels in the order of their numbers, or one of two labels on both sides of the other."""
    codes = np.unique(numbers, return_inverse=True)[1]
    table = _table(codes, labels)
    rising = np.argsort(np.argmax(table.cumsum(axis=0) >= table.sum(axis=0) / 2, axis=0), kind="stable").tolist()
    orders = [rising, [0, 1, 0], [1, 0, 1]] if len(rising) == 2 else [rising]
    return _best([_cut_rule(numbers, codes, labels, table, np.array(order), slope, doubt) for order in orders])


def _best_cuts(table: Ints, order: Ints) -> list[int]:
    """Where each stretch but the first begins, for the fewest errors, by dynamic programming."""
    below = np.vstack([np.zeros(table.shape[1]), table.cumsum(axis=0)])
    right, gains = below[:, order[0]], []
    for label in order[1:]:
        gains.append(right - below[:, label])
        right = np.maximum.accumulate(gains[-1]) + below[:, label]
    cuts = [len(table)]
    for gain in reversed(gains):
        cuts.append(int(gain[: cuts[-1] + 1].argmax()))
    return cuts[:0:-1]


def _cut_rule(
    numbers: Floats, codes: Ints, labels: Ints, table: Ints, order: Ints, slope: float, doubt: Doubt
) -> Rule | None:
    cuts, n = _best_cuts(table, order), len(labels)
    is_two_sided = len(order) > table.shape[1]
    if is_two_sided and any(start == end for start, end in pairwise([0, *cuts, len(table)])):
        return None
    wrong = order[np.searchsorted(cuts, codes, "right")] != labels
    tied = _on_a_cut(codes, wrong, cuts)
    clear, n_errors = labels[~tied], int(wrong[~tied].sum())
    if n_errors > min(MOST_ERRORS_AT_A_CUT * _n_uncommon(clear), STRONG_ERROR_RATE * n):
        return None
    n_orders = special.gammaln(table.shape[1] + 1)
    if not doubt.allows(_log_odds(clear, n_errors), len(cuts) * np.log(len(table)) + n_orders):
        return None
    rate, ties = n_errors / len(clear), table[np.unique(codes[tied])]
    sharp = special.xlogy(n_errors, rate / (table.shape[1] - 1)) + special.xlog1py(len(clear) - n_errors, -rate)
    sharp += special.xlogy(ties, ties / ties.sum(axis=1, keepdims=True)).sum() - len(ties)
    # Folding a number in two leaves it about 0.6 of its SD, so the same strength is steeper.
    steepest = slope / 0.6 if is_two_sided else slope
    smooth = max(
        _smooth_log_lik(scores, codes, labels, order, cuts, steepest)
        for scores in (special.ndtri(midranks(codes)), (numbers - numbers.mean()) / numbers.std())
    )
    is_sure = bool((sharp - smooth) / doubt.design_effect > LEAST_LEAD)
    if not is_sure and n_errors > MOST_ERRORS * _n_uncommon(clear):
        return None
    return Rule("two_cuts" if is_two_sided else "cut", n_errors / n, is_sure)


def _on_a_cut(codes: Ints, wrong: Flags, cuts: Sequence[int]) -> Flags:
    """Rounding puts rows from both sides of a cut at one value, and those are no errors."""
    sizes, errors = np.bincount(codes), np.bincount(codes, wrong)
    beside = [max(cut - 1, cut, key=errors.__getitem__) for cut in cuts if 0 < cut < len(sizes)]
    tied = np.isin(codes, [code for code in beside if 0 < errors[code] < sizes[code] and 0 < code < len(sizes) - 1])
    return tied if tied.mean() <= MOST_TIED * min(len(cuts), 2) else np.zeros(len(codes), bool)


def _smooth_log_lik(
    scores: Floats, codes: Ints, labels: Ints, order: Ints, cuts: Sequence[int], steepest: float
) -> float:
    """Of the best cumulative logit model whose slope is no steeper than a strong mediator's."""
    from scipy import optimize

    by_code = np.zeros(codes.max() + 1)
    by_code[codes] = scores
    table = _table(codes, labels)
    code, label = np.nonzero(table)
    at, sizes, is_own = by_code[code], table[code, label], order[:, None] == label

    def loss(parameters: Floats) -> float:
        above = special.expit(parameters[0] * (at - np.sort(parameters[1:])[:, None]))
        shares = -np.diff(above, axis=0, prepend=1, append=0)
        return float(-sizes @ np.log((shares * is_own).sum(axis=0) + 1e-12))

    edges = np.concatenate([[by_code[0] - 1], (by_code[1:] + by_code[:-1]) / 2, [by_code[-1] + 1]])
    bounds = [(0.1, steepest), *[(None, None)] * len(cuts)]
    return float(-optimize.minimize(loss, [steepest, *edges[list(cuts)]], bounds=bounds, tol=1e-5).fun)


def _as_copy(codes: Ints, target: Ints, doubt: Doubt) -> Rule | None:
    """Rescaling, logs and rounding keep the order of the rows, or reverse it."""
    n, n_uncommon = len(codes), min(_n_uncommon(codes), _n_uncommon(target))
    correlation = np.corrcoef(midranks(codes), midranks(target))[0, 1]
    if abs(correlation) < 0.7 or n_uncommon < FEWEST_FOR_A_COPY * doubt.design_effect**0.5:
        return None
    rising = codes if correlation > 0 else -codes
    n_errors = n - _longest_rise(rising[np.lexsort((rising, target))].tolist())
    if n_errors <= STRONG_ERROR_RATE * n_uncommon:
        is_real = doubt.allows(min(_log_odds(own, n_errors) for own in (codes, target)))
        return Rule("copy", n_errors / n, True) if is_real else None
    # Shared zeros alone can raise a rank correlation, so it counts only among values that mostly differ.
    return Rule("copy", 0.0, True) if abs(correlation) >= NEAR_COPY and n_uncommon > 0.8 * n else None


def _longest_rise(values: list[int]) -> int:
    """The length of the longest subsequence that never falls, by patience sorting."""
    ends: list[int] = []
    for value in values:
        place = bisect_right(ends, value)
        ends[place : place + 1] = [value]
    return len(ends)
