"""What every method of discovery gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from medgraph.core.arrays import Floats, Ints
from medgraph.graphs.decomposition import Decomposition, TreatmentGraph
from medgraph.graphs.masks import mask_of
from medgraph.results import Result, listed, records
from medgraph.study.study import Study

if TYPE_CHECKING:
    import networkx

Edge = tuple[str, str]
SET_ASIDE_SHOWN = 8
NO_EVIDENCE_CAUTION = "Absence of evidence is not evidence of absence: a small trial can miss a real mediator."


class Finding(NamedTuple):
    """What one run of a method selects."""

    model: str
    edges: tuple[Edge, ...]
    mediators: tuple[str, ...]
    agree: bool  # whether forward and backward search stop at one model


def edge_name(edge: Iterable[str]) -> str:
    return " -- ".join(sorted(edge))


class Method(ABC):
    """Set up once for a study, then run on the whole of it or on any subsample."""

    study: Study
    releases_lock = False

    @abstractmethod
    def discover(self) -> "Discovery": ...

    @abstractmethod
    def findings(self, counts: Floats) -> tuple[list[Finding], Ints]:
        """For rows of counts of the study's rows: the findings, and each row's place among them."""

    def counts_edge(self, edge: Edge) -> bool:
        """Whether subsamples look for this edge."""
        return True


@dataclass(frozen=True, eq=False, repr=False)
class Discovery(Result):
    """The selected graph, and the mediators that it nominates."""

    finder: Method
    finding: Finding
    outcomes: tuple[str, ...]

    @property
    @abstractmethod
    def method(self) -> str: ...

    @property
    @abstractmethod
    def explanation(self) -> str:
        """Why these are nominated, or why nothing is."""

    @abstractmethod
    def search_lines(self) -> list[str]:
        """How the graph was selected."""

    @abstractmethod
    def detail_lines(self) -> list[str]: ...

    @abstractmethod
    def cautions(self) -> list[str]: ...

    @abstractmethod
    def evidence_table(self) -> pd.DataFrame:
        """The screening table as it is shown."""

    @abstractmethod
    def _screening(self) -> pd.DataFrame: ...

    @property
    def study(self) -> Study:
        return self.finder.study

    @property
    def mediators(self) -> tuple[str, ...]:
        return self.finding.mediators

    @property
    def agree(self) -> bool:
        return self.finding.agree

    @property
    def decompositions(self) -> tuple[Decomposition, ...]:
        """The weak decompositions ({treatment}, B, C) given the baseline, smallest B first."""
        return treatment_graph(self.study, self.finding.edges).decompositions()

    @property
    def kept_in_outcome_model(self) -> tuple[str, ...]:
        """Candidates that are not mediators, but that the g-formula must adjust for."""
        return ()

    @cached_property
    def graph(self) -> "networkx.Graph":
        """Each node has a `role`."""
        import networkx

        graph: networkx.Graph = networkx.Graph()
        for name in graph_variables(self.study):
            role = (
                "mediator"
                if name in self.mediators
                else "outcome"
                if name in self.outcomes
                else self.study.role_of(name)
            )
            graph.add_node(name, role=role)
        graph.add_edges_from(self.finding.edges)
        return graph

    @cached_property
    def _table(self) -> pd.DataFrame:
        aside = [
            {"candidate": name, "verdict": "set aside", "reason": why} for name, why in self.study.set_aside.items()
        ]
        return pd.concat([self._screening(), *([pd.DataFrame(aside)] if aside else [])], ignore_index=True)

    def tidy(self) -> pd.DataFrame:
        """The screening table: one row for every candidate, with its verdict."""
        return self._table.copy()

    def set_aside_lines(self) -> list[str]:
        reasons = [f"{name} {reason}" for name, reason in self.study.set_aside.items()]
        return [f"Set aside: {listed(reasons, SET_ASIDE_SHOWN)}."] * bool(reasons)

    def summary(self) -> str:
        blocks = [
            [*self.study.describe(), *self.set_aside_lines()],
            [*self.search_lines(), self.explanation],
            self.detail_lines(),
            self.cautions(),
        ]
        return "\n\n".join("\n".join(lines) for lines in blocks if lines)

    def to_dict(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "study": self.study.to_dict(),
            "mediators": list(self.mediators),
            "outcomes": list(self.outcomes),
            "explanation": self.explanation,
            "edges": [list(edge) for edge in self.finding.edges],
            "agree": self.agree,
            "decompositions": [[sorted(part) for part in each] for each in self.decompositions],
            "screening": records(self._table),
            "notes": self.cautions(),
        }


def graph_variables(study: Study) -> list[str]:
    return [name for name in study.columns if name not in study.exposures]


def treatment_graph(study: Study, terms: Iterable[Sequence[str]]) -> TreatmentGraph:
    names, roles = graph_variables(study), study.roles
    places = {name: place for place, name in enumerate(names)}
    masks = [mask_of(places[name] for name in term) for term in terms]
    return TreatmentGraph(names, masks, roles.treatment, {*roles.baseline, *roles.confounders})
