"""What the two undirected methods share: the mediators are read off the selected graph's weak decomposition.

With no treatment there are none, and the graph itself is the answer.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from medgraph.core.notes import Note
from medgraph.core.threads import single_blas_thread
from medgraph.discovery.associations import EdgeTest, edge_table
from medgraph.discovery.method import Edge, SelectedGraph
from medgraph.graphs.decomposition import Decomposition, Nomination
from medgraph.graphs.separators import weak_decompositions
from medgraph.loglinear.search.criteria import Criterion
from medgraph.study.study import Study


class Alternative(NamedTuple):
    """What a search would nominate in one model space, by one criterion."""

    space: str
    criterion: str
    mediators: tuple[str, ...]
    outcomes: tuple[str, ...]
    obstacle: Note | None
    model: str


@dataclass(frozen=True, eq=False)
class UndirectedGraph(SelectedGraph):
    method_name = "undirected"
    nomination: Nomination

    @abstractmethod
    def _alternatives(self) -> list[Alternative]: ...

    @property
    @abstractmethod
    def criterion(self) -> Criterion: ...

    @abstractmethod
    def _edges_by(self, criterion: Criterion) -> tuple[Edge, ...]:
        """Those that the same search selects by another criterion."""

    @abstractmethod
    def _edge_tests(self) -> dict[Edge, EdgeTest | None]: ...

    @cached_property
    def associations(self) -> pd.DataFrame:
        """One row an edge, with its evidence."""
        with single_blas_thread():
            table = edge_table(self._edge_tests(), self.study.n)
            by_bic = self.finding.edges if self.criterion.rule == "bic" else self._edges_by(Criterion("bic"))
        kept = set(map(frozenset, by_bic))
        is_kept = [frozenset(ends) in kept for ends in zip(table["from"], table["to"], strict=True)]
        return table.assign(kept_by_bic=pd.Series(is_kept, dtype=bool))

    @cached_property
    def decompositions(self) -> tuple[Decomposition, ...]:
        """Those that set the treatment apart, or with none, those of the whole graph. Both are given the baseline."""
        if self.study.has_treatment:
            return super().decompositions
        return weak_decompositions(self.study.roles.candidates, self.finding.edges)

    @cached_property
    def isolated(self) -> tuple[str, ...]:
        """The candidates that are joined to no other."""
        candidates = self.study.roles.candidates
        joined = {end for edge in self.finding.edges if set(edge).issubset(candidates) for end in edge}
        return tuple(name for name in candidates if name not in joined)

    @cached_property
    def robustness(self) -> pd.DataFrame:
        """The nomination under each model space and criterion."""
        return pd.DataFrame(self._alternatives(), columns=Alternative._fields)

    def verdict(self, name: str) -> tuple[str, Note | None]:
        roles = self.study.roles
        if not self.study.has_treatment:
            return "isolated" if name in self.isolated else "associated", None
        if name in self.mediators:
            return "mediator", Note("in_separator", treatment=roles.treatment)
        if name in self.outcomes:
            return "outcome", Note("beyond_mediators", treatment=roles.treatment)
        if not self.graph.has_edge(roles.treatment, name):
            return "unrelated", Note("no_path", treatment=roles.treatment)
        if set(self.graph[name]) - {roles.treatment, *roles.baseline, *roles.confounders}:
            return "undecided", self.nomination.obstacle
        return "moved by treatment only", Note("dead_end")

    def _verdicts(self) -> pd.DataFrame:
        rows = [
            (name, self.study.variables[name].type, *self.verdict(name), ", ".join(sorted(self.graph[name])))
            for name in self.study.roles.candidates
        ]
        return pd.DataFrame(rows, columns=["candidate", "type", "verdict", "reason", "neighbours"])


def outcomes_of(study: Study, nomination: Nomination) -> tuple[str, ...]:
    return nomination.outcomes if study.roles.outcome is None else (study.roles.outcome,)
