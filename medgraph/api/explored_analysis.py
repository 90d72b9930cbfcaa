"""The result of `analyze` with no treatment."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from medgraph.api.analysis import Analysis
from medgraph.api.exploration import ExploredGraph, ExploredStability
from medgraph.report import exploration_report, exploration_text
from medgraph.report.names import plain, plain_record


@dataclass(frozen=True, eq=False, repr=False)
class ExploredAnalysis(Analysis):
    """The graph and its stability. Every later stage is None."""

    @property
    def discovery(self) -> ExploredGraph:
        """The selected graph."""
        return ExploredGraph(exploration_report.graph_of(self.computed))

    @property
    def stability(self) -> ExploredStability | None:
        """How often subsamples agree."""
        return None if self.computed.stability is None else ExploredStability(self.computed.stability)

    @property
    def screening(self) -> pd.DataFrame:
        """One row for every candidate: its neighbours, and whether it is associated, isolated or set aside."""
        return exploration_text.variables(self.discovery.computed)

    def tidy(self) -> pd.DataFrame:
        """One row an edge, with its strength, its test and its stability."""
        return exploration_text.edges(self.discovery.computed, self.computed.stability)

    def summary(self) -> str:
        return plain(exploration_report.summary(self.computed))

    def to_dict(self) -> dict[str, Any]:
        return dict(plain_record(exploration_report.record(self.computed)))
