"""The ordered method over visits. A candidate is a column with all of its measurements.

The outcome's visits are stacked, and clustered by person. Each row holds only what came before that outcome: every
column's latest value, the one before, and the mean of older ones. So a later value never explains an earlier outcome.
"""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medgraph.core.arrays import Floats, Ints
from medgraph.core.notes import Note
from medgraph.discovery.method import Edge, Finding
from medgraph.discovery.neighbourhoods import Sample
from medgraph.discovery.ordered import Chain, ChainGraph, Ordered, Route, in_order_of_verdicts
from medgraph.loglinear.search.criteria import SearchSettings
from medgraph.regression.terms.term import Term
from medgraph.study.intervals import with_intervals
from medgraph.study.study import Study
from medgraph.study.variables import ABSENT, Variable, is_constant

# Which of a column's measurements so far each lag takes, and its name.
LAGS = (("{}", slice(-1, None)), ("previous {}", slice(-2, -1)), ("older {}", slice(None, -2)))


def _encoded(study: Study, names: Sequence[str], levels: Sequence[Any]) -> Floats:
    """Measurements x people, with levels coded alike at every visit."""
    rows = []
    for name in names:
        codes = np.array([*map(levels.index, study.variables[name].levels), np.nan])
        rows.append(codes[study.columns[name]] if levels else study.columns[name])
    return np.array(rows)


def _pooled(study: Study, column: str) -> Variable:
    """A column as one variable over all its visits."""
    variables = sorted((study.variables[name] for name in study.measurements(column)), key=lambda v: -len(v.levels))
    levels = tuple(dict.fromkeys(level for variable in variables for level in variable.levels))
    kind = "nominal" if len(levels) > len(variables[0].levels) else variables[0].type
    return Variable(column, kind, levels, repeats=column)


def _stored(variable: Variable, values: Floats) -> tuple[Variable, NDArray[Any]]:
    return variable, np.nan_to_num(values, nan=ABSENT).astype(np.int16) if variable.levels else values


def _lags(study: Study, column: str, visits: Sequence[int]) -> Iterator[tuple[Variable, Floats]]:
    """Each as the outcome's visits x people. A lag that does not exist yet is a constant, which the visit absorbs."""
    pooled, names = _pooled(study, column), study.measurements(column)
    values, is_outcome = _encoded(study, names, pooled.levels), column == study.roles.outcome
    places = np.array([study.variables[name].visit for name in names])
    for label, chosen in LAGS[is_outcome:]:
        windows = [values[places <= visit][chosen] for visit in visits]
        variable = replace(pooled, name=label.format(column))
        if chosen.start is None:
            if pooled.type == "nominal":
                continue
            variable = replace(variable, type="continuous", levels=())
        filler = 0.0 if variable.levels else np.nanmean(values)
        if any(map(len, windows)):
            with np.errstate(invalid="ignore"):
                means = [np.nansum(own, axis=0) / np.sum(~np.isnan(own), axis=0) for own in windows]
            yield variable, np.where([[len(own) > 0] for own in windows], means, filler)


def _treatment_by_visit(study: Study, rows: Ints, place: Ints) -> Iterator[tuple[Variable, NDArray[Any]]]:
    """The direct effect may differ at each visit. Otherwise a side effect that grows with it would stand in for it."""
    treatment, dose = study.treatment, study.values(study.roles.treatment)[rows]
    for later in range(1, place.max() + 1):
        name = f"{treatment.name} at the outcome's visit {later + 1}"
        if not treatment.levels:
            yield Variable(name, "continuous"), (dose - dose.mean()) * (place == later)
        for arm in range(1, len(treatment.levels)):
            yield _stored(Variable(f"{name}, arm {arm}", "binary", (0, 1)), (dose == arm) * (place == later))


def stacked(wide: Study) -> tuple[Study, Ints, Ints]:
    """A row for each person and known outcome. Also their row of `wide`, and their number among its people."""
    study, roles = with_intervals(wide, None), wide.roles
    outcome, visit = _pooled(study, str(roles.outcome)), str(roles.visit)
    measured = [study.variables[name] for name in study.measurements(outcome.name)]
    visits = [variable.visit or 0 for variable in measured]
    outcomes = _encoded(study, [variable.name for variable in measured], outcome.levels)
    counts = study.counts.astype(np.int64)
    row_of = np.repeat(np.arange(study.n_rows), counts)
    place, person = np.nonzero(~np.isnan(outcomes[:, row_of]))
    rows = row_of[person]

    parts = [(study.variables[name], study.columns[name][rows]) for name in (roles.treatment, *roles.baseline)]
    parts.append(_stored(Variable(visit, "nominal" if len(visits) > 2 else "binary", tuple(visits)), place))
    for column in (*roles.confounders, *roles.candidates, *([] if outcome.type == "survival" else [outcome.name])):
        parts += [_stored(variable, values[place, rows]) for variable, values in _lags(study, column, visits)]
    by_visit = list(_treatment_by_visit(study, rows, place))
    parts = [part for part in parts + by_visit if not is_constant(part[1]) or part[0].name in roles.candidates]
    lags = [variable for variable, _ in parts if variable.repeats]
    exposure = wide.variables[outcome.name].exposure
    parts.append(_stored(replace(outcome, exposure=exposure), outcomes[place, rows]))
    if exposure is not None:
        amounts = np.array([study.columns[str(variable.exposure)] for variable in measured])
        parts.append((Variable(exposure, "continuous"), amounts[place, rows]))

    def lags_of(*columns: str) -> tuple[str, ...]:
        return tuple(lag.name for lag in lags if lag.column in columns)

    columns = {variable.name: values for variable, values in parts}
    people = np.unique(person, return_inverse=True)[1] if len(visits) > 1 else None
    long = study.rows(rows, np.ones(len(rows)))
    long = replace(
        long,
        roles=replace(
            roles,
            baseline=tuple(name for name in (*roles.baseline, visit) if name in columns),
            confounders=(
                *lags_of(*roles.confounders, outcome.name),
                *(v.name for v, _ in by_visit if v.name in columns),
            ),
            candidates=lags_of(*roles.candidates),
            order=tuple(lags_of(*group) for group in roles.order),
        ),
        variables={variable.name: variable for variable, _ in parts},
        columns=columns,
        cluster=people if long.cluster is None else long.cluster,
        person=people,
        visits=(),
        helpers={},
    )
    return long, rows, person - (np.cumsum(counts) - counts)[rows]


class OverVisits(Ordered):
    """It searches among the lags, and speaks of their columns."""

    def __init__(self, study: Study, settings: SearchSettings, seed: int, is_adaptive: bool) -> None:
        long, self.source, self.number = stacked(study)
        super().__init__(long, settings, seed, is_adaptive)
        self.study = study

    def search(self, sample: Sample, among_candidates: bool) -> Chain:
        lagged, column_of = super().search(sample, among_candidates), self.column_of

        def columns(names: Sequence[str]) -> tuple[str, ...]:
            return tuple(dict.fromkeys(column_of[name] for name in names))

        moved, outcome = columns(lagged.moved), copy(lagged.outcome)
        outcome.chosen = columns(outcome.chosen)
        routes = {
            column_of[name]: Route(column_of[route.through], route.is_declared)
            for name, route in sorted(lagged.routes.items(), key=lambda pair: pair[1].is_declared)
            if column_of[name] not in outcome.chosen
        }
        pairs = (columns(edge) for edge in lagged.finding.edges)
        edges = tuple({frozenset(pair): (pair[0], pair[1]) for pair in pairs if len(pair) == 2}.values())
        leads_on = {*outcome.chosen, *(name for name, route in routes.items() if route.is_declared)}
        mediators = tuple(name for name in moved if name in leads_on)
        return Chain(
            moved, outcome, routes, Finding(self.model_name(edges), edges, mediators, outcome.agree), lagged.links
        )

    def discover(self) -> VisitGraph:
        chain = self.chain(self.regressions.whole)
        return VisitGraph(self, chain.finding, (self.outcome,), chain)

    def findings(self, counts: Floats) -> tuple[list[Finding], Ints]:
        return super().findings((counts[:, self.source] > self.number).astype(float))


@dataclass(frozen=True, eq=False)
class VisitGraph(ChainGraph):
    finder: OverVisits

    def verdict(self, name: str) -> tuple[str, Note]:
        return super().verdict(self.finder.column_of[name])

    @property
    def link_terms(self) -> Mapping[Edge, Sequence[Term]]:
        terms: dict[Edge, list[Term]] = {}
        for (name, outcome), own in super().link_terms.items():
            terms.setdefault((self.finder.column_of[name], outcome), []).extend(own)
        return terms

    def _verdicts(self) -> pd.DataFrame:
        """A column shows the strongest evidence among its lags, for each of its two links."""
        lags, rows = super()._verdicts(), []
        for column, own in lags.groupby(lags["candidate"].map(self.finder.column_of), sort=False):
            row = own.loc[own["outcome_margin"].idxmax()].to_dict()
            row |= own.loc[own["treatment_margin"].idxmax()].filter(like="treatment_").to_dict()
            rows.append(row | {"candidate": column, "type": self.study.variables[str(column)].type})
        return in_order_of_verdicts(rows)
