"""Columns that are the outcome in another form. As candidates they would pass for mediators, and hide the real ones.

A screen of a few hundred rows picks the columns that are strongly related to the outcome. `rules.py` judges them.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Flags, Floats, Ints
from medgraph.core.notes import Note
from medgraph.core.seeds import generator
from medgraph.study.columns import Column
from medgraph.study.rules import Doubt, find_rule, midranks

ROWS_SCREENED, ROWS_JUDGED = 150, 4_000  # at each level of the outcome; a number gets twice as many
COLUMNS_AT_ONCE = 2_000
LEAST_AGREEMENT, LEAST_CORRELATION = 0.35, 0.6  # to pass the screen
COPY_OF_BASELINE = 0.95  # a rank correlation


class Form(NamedTuple):
    """The outcome, or something that is worked out from it."""

    name: str  # outcome, time, rate or change
    values: Floats
    is_nominal: bool = False
    baseline: Column | None = None  # that a change is measured from


class Restatement(NamedTuple):
    reason: Note
    is_sure: bool


def restatements(
    columns: Mapping[str, Column],
    outcome: Column,
    exposure: Floats | None,
    baseline: Sequence[Column],
    counts: Floats,
    cluster: Ints | None,
    n_left_out: int = 0,
) -> dict[str, Restatement]:
    """Those of `columns` that follow from the outcome by a rule, or give it by one."""
    if not columns or np.isnan(outcome.as_floats()).all():
        return {}
    forms = list(_forms(outcome, exposure, baseline))
    screened, judged = (_spread_rows(outcome, exposure, counts, most) for most in (ROWS_SCREENED, ROWS_JUDGED))
    found: dict[str, Restatement] = {}
    doubts: dict[int, Doubt] = {}
    for name, place in _suspects(columns, forms, screened):
        if name in found and found[name].is_sure:
            continue
        form, column = forms[place], columns[name]
        values, target = column.as_floats()[judged], form.values[judged]
        if form.baseline is not None and _follows(values, _amounts(form.baseline)[judged]):
            continue
        if place not in doubts:
            doubts[place] = Doubt(
                len(columns) + n_left_out, 1.0 if cluster is None else _design_effect(target, cluster[judged])
            )
        rule = find_rule(values, target, (column.variable.type == "nominal", form.is_nominal), doubts[place])
        if rule is not None and (rule.is_sure or name not in found):
            reason = Note(
                "restates_outcome",
                outcome=outcome.variable.name,
                form=form.name,
                baseline=None if form.baseline is None else form.baseline.variable.name,
                rule=rule.kind,
                errors=rule.errors,
            )
            found[name] = Restatement(reason, rule.is_sure)
    return found


def _amounts(column: Column) -> Floats:
    """Levels that are numbers count as those numbers."""
    levels = column.variable.levels
    if levels and not any(isinstance(level, str) for level in levels):
        return np.array([*levels, np.nan], float)[column.values]
    return column.as_floats()


def _forms(outcome: Column, exposure: Floats | None, baseline: Sequence[Column]) -> Iterator[Form]:
    kind, values = outcome.variable.type, outcome.as_floats()
    yield Form("outcome", values, kind in ("nominal", "survival"))
    if exposure is not None and kind == "survival":
        yield Form("time", np.where(values >= 0, exposure, np.nan))
        yield Form("time", np.where(values > 0, exposure, np.nan))  # the censored may have no time, or another
    elif exposure is not None:
        yield Form("rate", values / exposure)
    if kind not in ("continuous", "count", "ordinal"):
        return
    after = _amounts(outcome)
    for column in baseline:
        if column.variable.type in ("continuous", "count", "ordinal"):
            before = _amounts(column)
            # The sum is the later value, where the outcome is itself the change.
            for change in (after - before, after + before, after / np.where(before > 0, before, np.nan)):
                yield Form("change", change.astype(np.float32).astype(float), baseline=column)  # equal changes tie


def _spread_rows(outcome: Column, exposure: Floats | None, counts: Floats, most: int) -> Ints:
    """A row for each observation, or an even sample of them, shuffled so that tied values come in no order."""
    values = outcome.as_floats()
    rows = np.lexsort((values if exposure is None else exposure, values))[: np.sum(~np.isnan(values))]
    groups = np.split(rows, np.flatnonzero(np.diff(values[rows])) + 1) if outcome.variable.levels else [rows]
    taken = []
    for group in groups:
        ends = np.cumsum(counts[group])
        size = int(min(ends[-1], most if len(groups) > 1 else 2 * most))
        taken.append(group[np.searchsorted(ends, (np.arange(size) + 0.5) * ends[-1] / size)])
    return generator(0, "restatements").permutation(np.concatenate(taken))


def _scores(values: Floats) -> Floats:
    """Ranks with a mean of zero and a variance of one. A missing value gets zero."""
    known, scores = ~np.isnan(values), np.zeros(len(values))
    if known.any():
        ranks = midranks(np.unique(values[known], return_inverse=True)[1])
        scores[known] = (ranks - 0.5) / (ranks.std() or 1)
    return scores


def _follows(values: Floats, baseline: Floats) -> bool:
    """A later measurement of a baseline column is close to any sum that the baseline dominates."""
    known = ~np.isnan(values + baseline)
    return not known.any() or abs(np.mean(_scores(values[known]) * _scores(baseline[known]))) > COPY_OF_BASELINE


def _suspects(columns: Mapping[str, Column], forms: Sequence[Form], rows: Ints) -> Iterator[tuple[str, int]]:
    """Each column that passes the screen, with the place of the form that it is close to."""
    names, scores = list(columns), np.array([_scores(form.values[rows]) for form in forms])
    n_own = sum(form.baseline is None for form in forms)
    for start in range(0, len(names), COLUMNS_AT_ONCE):
        block = [columns[name] for name in names[start : start + COLUMNS_AT_ONCE]]
        has_levels = np.array([bool(column.variable.levels) for column in block])
        values = np.array([column.values[rows] for column in block], float)
        values[has_levels[:, None] & (values < 0)] = np.nan
        order, n_known = np.argsort(values), np.sum(~np.isnan(values), axis=1)
        known = np.arange(len(rows)) < n_known[:, None]  # in each column's own order
        passes = np.zeros((len(block), len(forms)), bool)
        for place in range(n_own):
            passes[:, place] = _neighbours_agree(scores[place][order], known)
            grouped = values[has_levels][:, np.argsort(forms[place].values[rows])]
            passes[has_levels, place] |= _neighbours_agree(np.nan_to_num(grouped), ~np.isnan(grouped))
        if len(forms) > n_own:
            ranks = np.empty_like(values)
            share = (np.arange(len(rows)) + 0.5) / np.maximum(n_known, 1)[:, None]
            np.put_along_axis(ranks, order, (share - 0.5) * np.sqrt(12) * known, axis=1)
            n_shared = np.maximum(n_known[:, None] * np.mean(scores[n_own:] != 0, axis=1), 1)
            passes[:, n_own:] = np.abs(ranks @ scores[n_own:].T) > LEAST_CORRELATION * n_shared
        yield from ((names[start + column], place) for column, place in np.argwhere(passes).tolist())


def _neighbours_agree(values: Floats, known: Flags) -> Flags:
    """Von Neumann's ratio of each row. Sorted by one column, any function of it changes little from step to step."""
    values, pairs, n = values * known, known[:, 1:] & known[:, :-1], np.maximum(known.sum(axis=1), 1)
    variance = np.vecdot(values, values) / n - (values.sum(axis=1) / n) ** 2
    steps = np.diff(values) * pairs
    return np.vecdot(steps, steps) < 2 * (1 - LEAST_AGREEMENT) * variance * pairs.sum(axis=1)


def _design_effect(target: Floats, cluster: Ints) -> float:
    """How many rows are worth one independent row, from the variance of the clusters' totals."""
    scores = _scores(target)
    return max(float(np.sum(np.bincount(cluster, scores) ** 2)) / max(float(scores @ scores), 1), 1)
