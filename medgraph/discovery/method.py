"""What every method of discovery gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import pandas as pd

from medgraph.core.arrays import Floats, Ints
from medgraph.graphs.decomposition import Decomposition, TreatmentGraph
from medgraph.graphs.masks import mask_of
from medgraph.regression.terms.term import Term
from medgraph.study.no_treatment import NO_TREATMENT
from medgraph.study.study import Study

if TYPE_CHECKING:
    import networkx

Edge = tuple[str, str]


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
    def discover(self) -> SelectedGraph: ...

    @abstractmethod
    def findings(self, counts: Floats) -> tuple[list[Finding], Ints]:
        """For rows of counts of the study's rows: the findings, and each row's place among them."""

    def counts_edge(self, edge: Edge) -> bool:
        """Whether subsamples look for this edge."""
        return True


@dataclass(frozen=True, eq=False)
class SelectedGraph(ABC):
    """The selected graph, and the mediators that it nominates."""

    method_name: ClassVar[str]
    finder: Method
    finding: Finding
    outcomes: tuple[str, ...]

    @cached_property
    def screening(self) -> pd.DataFrame:
        """One row for every candidate, with its verdict and a Note as the reason."""
        tables = [self._verdicts()]
        if set_aside := self.study.set_aside:
            columns = {"candidate": list(set_aside), "verdict": "set aside", "reason": list(set_aside.values())}
            tables.append(pd.DataFrame(columns))
        table = pd.concat(tables, ignore_index=True)
        # An undirected graph has no two paths to test.
        return table.assign(**{name: float("nan") for name in ("p_value", "q_value") if name not in table})

    @abstractmethod
    def _verdicts(self) -> pd.DataFrame:
        """The rows of the candidates that were not set aside."""

    @property
    def study(self) -> Study:
        return self.finder.study

    @property
    def mediators(self) -> tuple[str, ...]:
        return self.finding.mediators

    @property
    def possible_mediators(self) -> tuple[str, ...]:
        """Candidates that miss the threshold, though both of their paths have p < 0.05. The strongest is first."""
        return ()

    def strongest(self, names: Sequence[str], most: int) -> tuple[str, ...]:
        """At most this many of these candidates, in their order. A method with no ranking keeps them all."""
        return tuple(names)

    @property
    def decompositions(self) -> tuple[Decomposition, ...]:
        """The weak decompositions ({treatment}, B, C) given the baseline, smallest B first."""
        return treatment_graph(self.study, self.finding.edges).decompositions()

    @property
    def kept_in_outcome_model(self) -> tuple[str, ...]:
        """Candidates that are not mediators, but that the g-formula must adjust for."""
        return ()

    @property
    def adjusted_terms(self) -> Mapping[str, Sequence[Term]]:
        """By response, the curves and products that its regression was adjusted for."""
        return {}

    @property
    def link_terms(self) -> Mapping[Edge, Sequence[Term]]:
        """By predictor and response, what a selected link holds beyond a line."""
        return {}

    @cached_property
    def graph(self) -> networkx.Graph:
        """Each node has a `role`."""
        import networkx

        graph: networkx.Graph = networkx.Graph()
        for name in graph_variables(self.study):
            if name in self.mediators:
                graph.add_node(name, role="mediator")
            elif name in self.outcomes:
                graph.add_node(name, role="outcome")
            else:
                graph.add_node(name, role=self.study.role_of(name))
        graph.add_edges_from(self.finding.edges)
        return graph


def graph_variables(study: Study) -> list[str]:
    """With visits, a column's last measurement stands for them all."""
    names = [name for name in study.columns if name not in study.exposures and name != NO_TREATMENT]
    return [name for name in names if study.variables[name].column == name] if study.visits else names


def treatment_graph(study: Study, terms: Iterable[Sequence[str]]) -> TreatmentGraph:
    names, roles = graph_variables(study), study.roles
    places = {name: place for place, name in enumerate(names)}
    masks = [mask_of(places[name] for name in term) for term in terms]
    return TreatmentGraph(names, masks, roles.treatment, {*roles.baseline, *roles.confounders})
