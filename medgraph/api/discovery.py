"""The results of `discover` and `assess_stability`."""

from __future__ import annotations  # so that a signature can be shown before its types are imported

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from medgraph.api.loglinear import LoglinearSearch
from medgraph.api.result import Result
from medgraph.discovery.method import SelectedGraph
from medgraph.discovery.tabular import TabularGraph
from medgraph.discovery.undirected import UndirectedGraph
from medgraph.graphs.decomposition import Decomposition
from medgraph.report import array_text, discovery_text, stability_text
from medgraph.report.names import plain, plain_record
from medgraph.stability.frequencies import Frequencies

if TYPE_CHECKING:
    import networkx


@dataclass(frozen=True, eq=False, repr=False)
class Discovery(Result):
    """The selected graph, and the mediators that it nominates."""

    computed: SelectedGraph

    @property
    def mediators(self) -> tuple[str, ...]:
        """The nominated candidates."""
        return self.computed.mediators

    @property
    def possible_mediators(self) -> tuple[str, ...]:
        """Candidates that miss the threshold, though both of their paths have p < 0.05. The strongest is first."""
        return self.computed.possible_mediators

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The named outcome, or else the variables beyond the mediators, nearest first."""
        return self.computed.outcomes

    @property
    def method(self) -> str:
        """Either "ordered" or "undirected"."""
        return self.computed.method_name

    @property
    def explanation(self) -> str:
        """Why these are nominated, or why nothing is."""
        return plain(discovery_text.explanation(self.computed))

    @property
    def agree(self) -> bool:
        """Whether forward and backward search stopped at one model."""
        return self.computed.finding.agree

    @property
    def graph(self) -> networkx.Graph:
        """Each node has a `role`."""
        return self.computed.graph.copy()

    @property
    def decompositions(self) -> tuple[Decomposition, ...]:
        """The weak decompositions ({treatment}, B, C) given the baseline, smallest B first."""
        return self.computed.decompositions

    @property
    def robustness(self) -> pd.DataFrame:
        """For the undirected method, the nomination under each model space and criterion."""
        if not isinstance(self.computed, UndirectedGraph):
            raise AttributeError("Only the undirected method has robustness.")
        return discovery_text.robustness(self.computed)

    @property
    def search(self) -> LoglinearSearch:
        """For the undirected method on categorical columns, the loglinear search."""
        if not isinstance(self.computed, TabularGraph):
            raise AttributeError("Only the undirected method on categorical columns has a loglinear search.")
        return LoglinearSearch(self.computed.search)

    @property
    def weights(self) -> dict[str, float]:
        """After a loglinear search, the summed weight of the rival models that nominate each candidate."""
        if not isinstance(self.computed, TabularGraph):
            raise AttributeError("Only the undirected method on categorical columns has weights.")
        return dict(self.computed.weights)

    def tidy(self) -> pd.DataFrame:
        """The screening table: one row for every candidate, with its verdict."""
        return array_text.whole_table(self.computed.study, discovery_text.screening(self.computed))

    def summary(self) -> str:
        return plain(discovery_text.summary(self.computed))

    def to_dict(self) -> dict[str, Any]:
        return dict(plain_record(discovery_text.record(self.computed)))


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Result):
    """How often discovery selects each model, edge and mediator in subsamples."""

    computed: Frequencies

    @property
    def discovery(self) -> Discovery:
        """The discovery on the whole study."""
        return Discovery(self.computed.discovery)

    @property
    def replicates(self) -> dict[float, int]:
        """The number of subsamples, by fraction."""
        return dict(self.computed.replicates)

    def frequency(self, kind: str, name: str) -> float | None:
        """Of a "model", "edge" or "mediator" that `tidy()` names, at the fraction nearest a half."""
        return self.computed.frequency(kind, name)

    def screening(self) -> pd.DataFrame:
        """Discovery's screening table, with how often each candidate is nominated."""
        return stability_text.screening(self.computed)

    def tidy(self) -> pd.DataFrame:
        """Every edge and mediator, and the selected model with its commonest rivals, at each fraction."""
        return self.computed.table()

    def summary(self) -> str:
        return plain(stability_text.summary(self.computed))

    def to_dict(self) -> dict[str, Any]:
        return dict(plain_record(stability_text.record(self.computed)))
