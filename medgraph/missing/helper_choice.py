"""Which of a study's helpers are worth their place in the imputation models.

A few are all used. Among more, forward selection finds those that predict an incomplete column, or its being missing,
beyond what the modelled columns do. The first kind gains precision, and one of both kinds removes bias (Collins,
Schafer and Kam, 2001).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from medgraph.core.arrays import Flags, Floats, Ints
from medgraph.families.family import Response
from medgraph.families.incidence import events_and_hazards
from medgraph.study.study import Study
from medgraph.study.variables import is_absent

MOST_HELPERS = 20
FEW_HELPERS = 8  # so many are all used, if each has ROWS_A_HELPER
ROWS_A_HELPER = 6  # observed ones, in the smallest arm
ALWAYS_ROOM = 3
FEWEST_OBSERVED = 8  # values of a helper, beside those of the column that it helps
MOST_TARGETS = 12
MOST_ADJUSTERS = 30
MOST_LEVELS = 6  # of a nominal column; the commonest are screened
MOST_ROWS = 20_000
LENIENT_P = 0.15
FALSE_ENTRIES = 0.3  # expected in one search, where no helper is related


def with_chosen_helpers(study: Study) -> Study:
    if not study.helpers:
        return study
    chosen = _chosen(study)
    return replace(study, helpers={name: helper for name, helper in study.helpers.items() if name in chosen})


def targets_of(study: Study) -> list[str]:
    """The incomplete columns that helpers are chosen for: the outcome, then those with most gaps."""
    gaps = {name: study.counts @ is_absent(study.columns[name]) for name in study.incomplete}
    return sorted(gaps, key=lambda name: (name != study.roles.outcome, -gaps[name]))[:MOST_TARGETS]


def _chosen(study: Study) -> list[str]:
    gaps = {name: is_absent(study.columns[name]) for name in targets_of(study)}
    usable = [
        name
        for name, helper in study.helpers.items()
        if any(_can_help(~is_absent(helper.values), own, study.counts) for own in gaps.values())
    ]
    if not usable:
        return []
    fewest_seen = min(np.bincount(study.arms(), study.counts * ~own).min() for own in gaps.values())
    room = int(np.clip(fewest_seen // ROWS_A_HELPER, ALWAYS_ROOM, MOST_HELPERS))
    if len(usable) <= min(room, FEW_HELPERS):
        return usable

    wide = study.widened()
    blocks = [_scores(wide, name) for name in usable]
    owners = [name for name, block in zip(usable, blocks, strict=True) for _ in block]
    offered, strength = np.vstack(blocks), dict[str, float]()
    roles = study.roles
    adjusters = list(dict.fromkeys([roles.treatment, *roles.baseline, *filter(None, [roles.outcome]), *study.columns]))
    adjusters = [name for name in adjusters if name not in study.exposures][:MOST_ADJUSTERS]
    scores = {name: _scores(study, name) for name in {*adjusters, *gaps}}
    for target, own in gaps.items():
        given = np.vstack([np.ones((1, study.n_rows)), *(scores[name] for name in adjusters if name != target)])
        searches = [(response, ~own) for response in scores[target]] + [(own.astype(float), np.ones_like(own))]
        for response, rows in searches:
            for place, statistic in _forward(study, response, given, offered, np.flatnonzero(rows), room):
                strength[owners[place]] = strength.get(owners[place], 0) + statistic
    return sorted(strength, key=lambda name: -strength[name])[:room]


def _can_help(is_seen: Flags, gaps: Flags, counts: Floats) -> bool:
    return bool(np.any(is_seen & gaps) and counts @ (is_seen & ~gaps) >= FEWEST_OBSERVED)


def _scores(study: Study, name: str) -> Floats:
    """A column as centred rows of numbers, with zero at its gaps. Survival is its martingale residual."""
    variable, values = study.variables[name], study.values(name)
    is_seen = ~np.isnan(values)
    seen, weights = values[None, is_seen], study.weights[is_seen]
    if variable.type == "nominal":
        commonest = np.argsort(-np.bincount(seen[0].astype(np.intp), weights), kind="stable")[:MOST_LEVELS]
        seen = (seen == commonest[:, None]).astype(float)
    elif variable.type == "survival":
        seen = np.subtract(*events_and_hazards(Response.of(study, name).rows(is_seen), weights, variable))
    scores = np.zeros((len(seen), len(values)))
    scores[:, is_seen] = seen - (seen @ weights / weights.sum())[:, None]
    return scores / np.maximum(np.abs(scores).max(axis=1, keepdims=True), 1e-300)


def _forward(
    study: Study, response: Floats, given: Floats, offered: Floats, rows: Ints, most: int
) -> Sequence[tuple[int, float]]:
    """The rows of `offered` that enter by least squares within arms, each with its chi-squared statistic."""
    rows = rows[:: -(-len(rows) // MOST_ROWS)]
    left, freedom = [], []  # by arm: what is left of the response, then of each offered row
    for arm in np.unique(study.arms()[rows]):
        own = rows[study.arms()[rows] == arm]
        roots = np.sqrt(study.weights[own] / study.weights[own].mean())
        known, rest = given[: max(1, len(own) // 3), own] * roots, np.vstack([response[own], offered[:, own]]) * roots
        left.append(rest - (rest @ np.linalg.pinv(known)) @ known)
        freedom.append((study.counts[own].sum() - len(known)) * study.kish_share)
    threshold = special.chdtri(len(left), min(LENIENT_P, FALSE_ENTRIES / len(offered)))
    entered: list[tuple[int, float]] = []
    while len(entered) < most:
        statistics = np.zeros(len(offered))
        for rest, size in zip(left, freedom, strict=True):
            squares = np.vecdot(rest, rest) + 1e-9
            explained = np.square(rest[1:] @ rest[0]) / (squares[1:] * squares[0])
            statistics -= max(size - len(entered) - 1, 0) * np.log(np.maximum(1 - explained, 1e-12))
        best = int(statistics.argmax())
        if statistics[best] <= threshold:
            break
        entered.append((best, float(statistics[best])))
        for rest in left:
            new = rest[1 + best].copy()
            rest -= np.outer(rest @ new / (new @ new + 1e-9), new)
    return entered
