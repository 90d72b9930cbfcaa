"""The undirected method: select a graph, and read the mediators off its weak decomposition."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.arrays import Floats, Ints
from medgraph.discovery.method import (
    NO_EVIDENCE_CAUTION,
    Discovery,
    Finding,
    Method,
    edge_name,
    graph_variables,
    treatment_graph,
)
from medgraph.discovery.neighbourhoods import Regressions, Sample
from medgraph.graphs.decomposition import Nomination
from medgraph.loglinear.search.criteria import Criterion, SearchSettings
from medgraph.missing.pooling import Stack
from medgraph.results import listed, records, table_text
from medgraph.study.study import Study


@dataclass(frozen=True, eq=False, repr=False)
class UndirectedDiscovery(Discovery):
    nomination: Nomination

    @property
    def method(self) -> str:
        return "undirected"

    @abstractmethod
    def _alternatives(self) -> list[dict[str, Any]]: ...

    @cached_property
    def _robustness(self) -> pd.DataFrame:
        return pd.DataFrame(
            self._alternatives(), columns=["space", "criterion", "mediators", "outcomes", "obstacle", "model"]
        )

    @property
    def robustness(self) -> pd.DataFrame:
        """The nomination under each model space and criterion."""
        return self._robustness.copy()

    @property
    def explanation(self) -> str:
        roles = self.study.roles
        adjusted = [*roles.baseline, *roles.confounders]
        given = f"Given {listed(adjusted)}, " if adjusted else ""
        if not self.mediators:
            return f"No mediator is nominated: {given.replace('G', 'g', 1)}{self.nomination.obstacle}."
        plural = len(self.mediators) > 1
        return (
            f"{given}{listed(self.mediators)} separate{'' if plural else 's'} {roles.treatment} from "
            f"{listed(self.outcomes)}, "
            f"so {'they are' if plural else 'it is'} nominated. The weak decomposition is {self.decompositions[0]}."
        )

    def _screening(self) -> pd.DataFrame:
        treatment, rows = self.study.roles.treatment, []
        for name in self.study.roles.candidates:
            if name in self.mediators:
                verdict = "mediator", f"it is in the smallest set that separates {treatment} from the rest"
            elif name in self.outcomes:
                verdict = "outcome", f"{treatment} reaches it only through the mediators"
            elif self.graph.has_edge(treatment, name):
                beyond = set(self.graph[name]) - {treatment, *self.study.roles.baseline, *self.study.roles.confounders}
                verdict = (
                    ("undecided", str(self.nomination.obstacle))
                    if beyond
                    else ("moved by treatment only", "nothing lies beyond it")
                )
            else:
                verdict = "unrelated", f"no nominated path joins it to {treatment}"
            rows.append((name, self.study.variables[name].type, *verdict, ", ".join(sorted(self.graph[name]))))
        return pd.DataFrame(rows, columns=["candidate", "type", "verdict", "reason", "neighbours"])

    def evidence_table(self) -> pd.DataFrame:
        return self._table.drop(columns="type")

    def robustness_grid(self) -> pd.DataFrame:
        table = self._robustness.assign(mediators=[listed(names) or "none" for names in self._robustness["mediators"]])
        grid = table.pivot(index="space", columns="criterion", values="mediators").loc[table["space"].unique()]
        return grid.rename(columns=str.upper).rename_axis(columns=None).reset_index()

    def detail_lines(self) -> list[str]:
        return ["Nominated under each model space and criterion:", table_text(self.robustness_grid())]

    def cautions(self) -> list[str]:
        table = self._robustness
        answers = table["mediators"].map(frozenset)
        causes = [
            words
            for words, held in (("the model space", "criterion"), ("the criterion", "space"))
            if answers.groupby(table[held]).nunique().max() > 1
        ]
        same = int((answers == frozenset(self.mediators)).sum())
        notes = []
        if same < len(table):
            notes.append(
                f"The nomination depends on {listed(causes) or 'how the search is set'}: "
                f"{same} of {len(table)} choices of space and criterion give this answer."
            )
        if self.mediators and self.study.roles.outcome is None:
            notes.append("An undirected graph does not say which of two variables comes first; only the design can.")
        return notes + [NO_EVIDENCE_CAUTION] * (not self.mediators)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"robustness": records(self._robustness)}


def alternative(space: str, criterion: str, nomination: Nomination, model: str) -> dict[str, Any]:
    return {"space": space, "criterion": criterion, **nomination._asdict(), "model": model}


class Nodewise(Method):
    """For continuous and mixed data: each variable is regressed on the rest, by its own family.

    A joint conditional-Gaussian model would not do, since no decomposable one has the path binary, continuous, binary.
    """

    def __init__(self, study: Study, settings: SearchSettings, stack: Stack) -> None:
        self.study, self.settings = study, settings
        self.regressions = Regressions(stack, settings)
        self.given = [*study.roles.baseline, *study.roles.confounders]
        self.names = [name for name in graph_variables(study) if name not in self.given]

    def run(self, sample: Sample) -> tuple[Finding, Nomination]:
        """Where only one end selects an edge, the two ends' margins are added, as a pseudo-likelihood would add
        them.
        """
        fits = {
            name: sample.select(name, self.given, [other for other in self.names if other != name])
            for name in self.names
        }
        edges = []
        for one, other in combinations(self.names, 2):
            votes = (one in fits[other].chosen) + (other in fits[one].chosen)
            if votes == 2 or (votes and fits[one].evidence(other)[0].margin + fits[other].evidence(one)[0].margin > 0):
                edges.append((one, other))
        nomination = treatment_graph(self.study, edges).nominate(self.study.roles.outcome)
        agree = all(fit.agree for fit in fits.values())
        return Finding("; ".join(sorted(map(edge_name, edges))), tuple(edges), nomination.mediators, agree), nomination

    def discover(self) -> "NodewiseDiscovery":
        finding, nomination = self.run(self.regressions.whole)
        return NodewiseDiscovery(self, finding, outcomes_of(self.study, nomination), nomination)

    def findings(self, counts: Floats) -> tuple[list[Finding], Ints]:
        samples = (Sample(self.regressions, self.regressions.stack.weights_for(row)) for row in counts)
        return [self.run(sample)[0] for sample in samples], np.arange(len(counts))


def outcomes_of(study: Study, nomination: Nomination) -> tuple[str, ...]:
    return nomination.outcomes if study.roles.outcome is None else (study.roles.outcome,)


@dataclass(frozen=True, eq=False, repr=False)
class NodewiseDiscovery(UndirectedDiscovery):
    finder: Nodewise

    def search_lines(self) -> list[str]:
        lines = [
            "Undirected method: each variable is regressed on the rest, and its links selected by "
            f"{self.finder.settings.criterion.words}."
        ]
        return lines + ["Forward and backward search disagree for some variable; the better score is taken."] * (
            not self.agree
        )

    def _alternatives(self) -> list[dict[str, Any]]:
        rows = []
        for rule in ("aic", "bic"):
            finding, nomination = self.finding, self.nomination
            if rule != self.finder.settings.criterion.rule:
                other = Nodewise(
                    self.study, replace(self.finder.settings, criterion=Criterion(rule)), self.finder.regressions.stack
                )
                finding, nomination = other.run(other.regressions.whole)
            rows.append(alternative("pairwise", rule, nomination, finding.model))
        return rows
