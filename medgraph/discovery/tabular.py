"""The undirected method on categorical data: a loglinear search (Dobra, Buhikire and Voss)."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.arrays import Floats, Ints, group_sums
from medgraph.core.errors import MedgraphError
from medgraph.discovery.associations import EdgeTest, loglinear_tests
from medgraph.discovery.method import Edge, Finding, Method, graph_variables
from medgraph.discovery.undirected import Alternative, UndirectedGraph, outcomes_of
from medgraph.graphs.decomposition import Nomination, TreatmentGraph
from medgraph.graphs.masks import Generators, edges_of, mask_of, members, neighbours_of, union
from medgraph.loglinear.fit import model_name
from medgraph.loglinear.search.criteria import SPACES, Criterion, SearchSettings
from medgraph.loglinear.search.selection import TableSearch, space_class
from medgraph.loglinear.search.spaces import Ends, Space
from medgraph.loglinear.solution import resolve_zeros
from medgraph.missing.pooling import Stack
from medgraph.study.roles import as_list
from medgraph.study.study import Study
from medgraph.study.table import Table

MOST_REFITTED_VARIABLES = 8
MOST_SEARCHED_BY_AIC = 30  # variables; with more, nearly all that it adds is noise
LEAST_WEIGHT = 1e-7


class Tabular(Method):
    def __init__(self, study: Study, settings: SearchSettings, stack: Stack, structural_zeros: Any, seed: int) -> None:
        self.study, self.settings, self.stack, self.seed = study, settings, stack, seed
        names = graph_variables(study)
        self.table, self.cell = Table.of(
            [study.variables[n] for n in names], [stack.study.columns[n] for n in names], stack.study.weights
        )
        self.zeros = resolve_zeros(self.table, structural_zeros)
        self.inflation = None if stack.is_plain else self._pair_inflation()
        self.ties = [mask_of(zero) for zero in self.zeros]
        self.space = self.space_for(settings)
        self.settings = self.space.settings  # a wide search has its own default criterion
        self.releases_lock = self.space.releases_lock and settings.direction != "exhaustive"
        self._findings: dict[Generators, Finding] = {}

    def space_for(self, settings: SearchSettings) -> Space:
        kind = space_class(settings.space, self.table)
        return kind(self.table, settings, self.inflation, self.ties, self.stack.distinct_share)

    def _pair_inflation(self) -> Floats:
        """Rao and Scott's first-order correction of each pair's test of independence."""
        weights, rows = self.stack.study.weights, np.arange(len(self.cell))
        residuals = []
        for codes, size in zip(self.table.codes[:, self.cell], self.table.shape, strict=True):
            indicators = codes == np.arange(1, size)[:, None]
            residuals.append(indicators - (indicators @ weights / weights.sum())[:, None])
        inflation = np.ones((len(residuals),) * 2)
        for one, other in combinations(range(len(residuals)), 2):
            scores = (residuals[one][:, None] * residuals[other]).reshape(-1, len(rows))
            scores -= (scores @ weights / weights.sum())[:, None]
            inflation[one, other] = inflation[other, one] = max(1, self.stack.inflation(scores, rows, weights).mean())
        return inflation

    def nominate(self, model: Generators, names: tuple[str, ...] | None = None) -> Nomination:
        roles = self.study.roles
        if not roles.has_treatment:
            return Nomination()
        graph = TreatmentGraph(names or self.table.names, model, roles.treatment, {*roles.baseline, *roles.confounders})
        return graph.nominate(roles.outcome)

    def _finding(self, ends: Ends) -> Finding:
        model, names = ends.chosen, self.table.names
        if model not in self._findings:
            edges = tuple((names[one], names[other]) for one, other in edges_of(model))
            self._findings[model] = Finding(model_name(model, names), edges, self.nominate(model).mediators, True)
        return self._findings[model] if ends.forward == ends.backward else self._findings[model]._replace(agree=False)

    def discover(self) -> TabularGraph:
        search = TableSearch(self.space, self.space.trace(), self.zeros, self.seed)
        nomination = self.nominate(search.trace.ends.chosen)
        return TabularGraph(
            self, self._finding(search.trace.ends), outcomes_of(self.study, nomination), nomination, search
        )

    def findings(self, counts: Floats) -> tuple[list[Finding], Ints]:
        if not self.stack.is_plain:  # otherwise the study's rows are the table's cells, in the same order
            counts = group_sums(
                np.array([self.stack.weights_for(row) for row in counts]), self.cell, len(self.table.counts)
            )
        ends, places = self.space.run(counts)
        return [self._finding(each) for each in ends], places


@dataclass(frozen=True, eq=False)
class TabularGraph(UndirectedGraph):
    finder: Tabular
    search: TableSearch

    @cached_property
    def weights(self) -> dict[str, float]:
        """For each candidate, the summed weight of the rival models that nominate it."""
        totals = dict.fromkeys(self.study.roles.candidates, 0.0)
        models, _, weights = self.search.ranking
        for model, weight in zip(models, weights[weights > LEAST_WEIGHT].tolist(), strict=False):
            for name in self.finder.nominate(model).mediators:
                totals[name] += weight
        return totals

    def _verdicts(self) -> pd.DataFrame:
        table = super()._verdicts()
        return table.assign(weight=table["candidate"].map(self.weights)) if self.study.has_treatment else table

    @property
    def criterion(self) -> Criterion:
        return self.finder.settings.criterion

    def _edges_by(self, criterion: Criterion) -> tuple[Edge, ...]:
        finder, names = self.finder, self.finder.table.names
        model = finder.space_for(replace(finder.settings, criterion=criterion)).trace().ends.chosen
        return tuple((names[one], names[other]) for one, other in edges_of(model))

    @cached_property
    def added_by_aic(self) -> tuple[Edge, ...]:
        """The further edges that AIC selects, if BIC chose the graph. BIC is harsh on variables with many levels."""
        if self.criterion.rule != "bic" or len(self.finder.table.names) > MOST_SEARCHED_BY_AIC:
            return ()
        selected = set(self.finding.edges)
        return tuple(edge for edge in self._edges_by(Criterion("aic")) if edge not in selected)

    def _edge_tests(self) -> dict[Edge, EdgeTest | None]:
        return loglinear_tests(self.finder.space, self.search.trace.ends.chosen, self.finder.ties)

    @cached_property
    def nearest_variables(self) -> list[int]:
        """The variables that the costly spaces are tried on: all, or those nearest the treatment."""
        names, roles = self.finder.table.names, self.study.roles
        neighbours = neighbours_of(self.search.trace.ends.chosen)
        near = [names.index(name) for name in (roles.treatment, roles.outcome) if name is not None]
        while fresh := union(neighbours[place] for place in near) & ~mask_of(near):
            near += members(fresh)
        return sorted(list(dict.fromkeys([*near, *range(len(names))]))[:MOST_REFITTED_VARIABLES])

    def _alternative(self, space: str, rule: str) -> Alternative:
        finder = self.finder
        is_own_space = space == finder.settings.space
        if is_own_space and rule == finder.settings.criterion.rule:
            return Alternative(space, rule, *self.nomination, self.finding.model)
        # On a wide table AIC fills a graph with chance edges, slowly.
        is_whole = space == "decomposable" or (is_own_space and not (self.search.is_wide and rule == "aic"))
        places = list(range(len(finder.table.names))) if is_whole else self.nearest_variables
        table = finder.table if len(places) == len(finder.table.names) else finder.table.keeping(places)
        kept = {name.casefold() for name in table.names}
        edges: dict[str, Any] = {
            role: [
                pair
                for pair in as_list(getattr(finder.settings, role))
                if {str(end).casefold() for end in pair} <= kept
            ]
            for role in ("required", "forbidden")
        }
        ties = [mask_of(map(places.index, zero)) for zero in finder.zeros if set(zero) <= set(places)]
        inflation = None if finder.inflation is None else finder.inflation[np.ix_(places, places)]
        settings = replace(finder.settings, criterion=Criterion(rule), **edges)
        if not is_own_space:
            settings = replace(settings, space=space, direction="both", max_order=None)
        search = space_class(space, table)(table, settings, inflation, ties, finder.stack.distinct_share)
        model = search.trace().ends.chosen
        return Alternative(space, rule, *finder.nominate(model, table.names), model_name(model, table.names))

    def _alternatives(self) -> list[Alternative]:
        rows = []
        for space, rule in product(SPACES, ("aic", "bic")):
            with suppress(MedgraphError):  # the required edges rule this space out
                rows.append(self._alternative(space, rule))
        return rows
