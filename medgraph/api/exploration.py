"""The results of `discover` and `assess_stability` with no treatment."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from medgraph.api.discovery import Discovery, Stability
from medgraph.discovery.method import SelectedGraph
from medgraph.discovery.undirected import UndirectedGraph
from medgraph.graphs.decomposition import Decomposition
from medgraph.report import exploration_text, stability_text
from medgraph.report.formats import paragraphs
from medgraph.report.names import plain, plain_record


@dataclass(frozen=True, eq=False, repr=False)
class ExploredGraph(Discovery):
    """The selected graph of the candidates. It has no mediators and no outcomes."""

    computed: UndirectedGraph

    @classmethod
    def of(cls, graph: SelectedGraph) -> ExploredGraph:
        assert isinstance(graph, UndirectedGraph)
        return cls(graph)

    @property
    def explanation(self) -> str:
        """Which variables are associated, which sets separate which, and which variables are isolated."""
        return plain(" ".join(exploration_text.finding(self.computed)))

    @property
    def decompositions(self) -> tuple[Decomposition, ...]:
        """Up to 100 weak decompositions (A, B, C) given the baseline: smallest B first, but an empty one last."""
        return self.computed.decompositions

    @property
    def robustness(self) -> pd.DataFrame:
        raise AttributeError("robustness needs a treatment. In tidy(), kept_by_bic says which edges BIC selects too.")

    @property
    def weights(self) -> dict[str, float]:
        raise AttributeError("weights needs a treatment. The rival models' weights are in search.")

    def tidy(self) -> pd.DataFrame:
        """One row an edge, with its strength and its test."""
        return exploration_text.edges(self.computed)

    def summary(self) -> str:
        return plain(exploration_text.summary(self.computed))

    def to_dict(self) -> dict[str, Any]:
        return dict(plain_record(exploration_text.record(self.computed)))


@dataclass(frozen=True, eq=False, repr=False)
class ExploredStability(Stability):
    """How often the search selects each model and edge in subsamples."""

    @property
    def discovery(self) -> ExploredGraph:
        """The graph of the whole study."""
        return ExploredGraph.of(self.computed.discovery)

    def screening(self) -> pd.DataFrame:
        """The graph's edges, with how often each is selected."""
        return exploration_text.edges(self.discovery.computed, self.computed)

    def summary(self) -> str:
        words = exploration_text.summary(self.discovery.computed, self.computed)
        return plain(paragraphs([words], [stability_text.curve_text(self.computed)]))
