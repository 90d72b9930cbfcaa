"""What the two undirected methods share: the mediators are read off the selected graph's weak decomposition."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from medgraph.core.notes import Note
from medgraph.discovery.method import SelectedGraph
from medgraph.graphs.decomposition import Nomination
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

    @cached_property
    def robustness(self) -> pd.DataFrame:
        """The nomination under each model space and criterion."""
        return pd.DataFrame(self._alternatives(), columns=Alternative._fields)

    def verdict(self, name: str) -> tuple[str, Note | None]:
        roles = self.study.roles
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
