"""The undirected method on continuous and mixed data: one regression for each variable."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from medgraph.core.arrays import Floats, Ints
from medgraph.discovery.associations import EdgeTest
from medgraph.discovery.form_choice import nodewise_forms
from medgraph.discovery.forms import LinkForms
from medgraph.discovery.method import (
    Edge,
    Finding,
    Method,
    edge_name,
    graph_variables,
    treatment_graph,
)
from medgraph.discovery.neighbourhoods import Neighbourhood, Regressions, Sample
from medgraph.discovery.undirected import Alternative, UndirectedGraph, outcomes_of
from medgraph.graphs.decomposition import Nomination
from medgraph.loglinear.search.criteria import Criterion, SearchSettings
from medgraph.missing.pooling import Stack
from medgraph.regression.terms.term import Term
from medgraph.study.study import Study


def _given_and_searched(study: Study) -> tuple[list[str], list[str]]:
    given = [*study.roles.baseline, *study.roles.confounders]
    return given, [name for name in graph_variables(study) if name not in given]


class Nodewise(Method):
    """Each variable is regressed on the rest, by its own family.

    A joint conditional-Gaussian model would not do, since no decomposable one has the path binary, continuous, binary.
    """

    def __init__(self, study: Study, settings: SearchSettings, stack: Stack, forms: LinkForms | None) -> None:
        self.study, self.settings, self.forms = study, settings, forms
        self.regressions = Regressions(stack, settings, forms)
        self.given, self.names = _given_and_searched(study)

    @classmethod
    def of(cls, study: Study, settings: SearchSettings, seed: int, is_adaptive: bool) -> Nodewise:
        forms = nodewise_forms(study, settings.criterion, *_given_and_searched(study)) if is_adaptive else None
        return cls(study, settings, Stack.of(study, seed, forms=forms.by_response() if forms else None), forms)

    def select(self, sample: Sample, name: str) -> Neighbourhood:
        return sample.select(name, self.given, [other for other in self.names if other != name])

    def run(self, sample: Sample) -> tuple[Finding, Nomination]:
        """Where only one end selects an edge, the two ends' margins are added, as a pseudo-likelihood would add
        them.
        """
        fits = {name: self.select(sample, name) for name in self.names}
        edges = []
        for one, other in combinations(self.names, 2):
            votes = (one in fits[other].chosen) + (other in fits[one].chosen)
            if votes == 2 or (votes and fits[one].evidence(other)[0].margin + fits[other].evidence(one)[0].margin > 0):
                edges.append((one, other))
        nomination = Nomination()
        if self.study.has_treatment:
            nomination = treatment_graph(self.study, edges).nominate(self.study.roles.outcome)
        agree = all(fit.agree for fit in fits.values())
        return Finding("; ".join(sorted(map(edge_name, edges))), tuple(edges), nomination.mediators, agree), nomination

    def discover(self) -> NodewiseGraph:
        finding, nomination = self.run(self.regressions.whole)
        return NodewiseGraph(self, finding, outcomes_of(self.study, nomination), nomination)

    def findings(self, counts: Floats) -> tuple[list[Finding], Ints]:
        samples = (Sample(self.regressions, self.regressions.stack.weights_for(row)) for row in counts)
        return [self.run(sample)[0] for sample in samples], np.arange(len(counts))


@dataclass(frozen=True, eq=False)
class NodewiseGraph(UndirectedGraph):
    finder: Nodewise

    @property
    def adjusted_terms(self) -> Mapping[str, Sequence[Term]]:
        return {name: terms for name, terms in self.finder.regressions.forms.adjustments.items() if terms}

    @cached_property
    def link_terms(self) -> Mapping[Edge, Sequence[Term]]:
        shared = self.finder.regressions
        return {
            (name, response): shared.extensions[name]
            for response in shared.forms.extensions
            if shared.forms.extensions[response]
            for name in self.finder.select(shared.whole, response).in_full
            if name in shared.extensions and self.graph.has_edge(name, response)
        }

    @property
    def criterion(self) -> Criterion:
        return self.finder.settings.criterion

    def _run_by(self, criterion: Criterion) -> tuple[Finding, Nomination]:
        settings = replace(self.finder.settings, criterion=criterion)
        other = Nodewise(self.study, settings, self.finder.regressions.stack, self.finder.forms)
        return other.run(other.regressions.whole)

    def _edges_by(self, criterion: Criterion) -> tuple[Edge, ...]:
        return self._run_by(criterion)[0].edges

    def _edge_tests(self) -> dict[Edge, EdgeTest | None]:
        """From the end whose regression shows the edge better, as a curve may show in one direction only."""
        ends = {end for edge in self.finding.edges for end in edge}
        fits = {name: self.finder.select(self.finder.regressions.whole, name) for name in sorted(ends)}
        tests: dict[Edge, EdgeTest | None] = {}
        for one, other in self.finding.edges:
            both = [(fits[one].evidence(other)[0], one, other), (fits[other].evidence(one)[0], other, one)]
            evidence, response, name = max(both, key=lambda each: each[0].margin)
            inflation = float(fits[response].inflation[fits[response].predictors.place[name]])
            tests[one, other] = EdgeTest(evidence.statistic * inflation, evidence.df, inflation)
        return tests

    def _alternatives(self) -> list[Alternative]:
        rows = []
        for rule in ("aic", "bic"):
            finding, nomination = self.finding, self.nomination
            if rule != self.finder.settings.criterion.rule:
                finding, nomination = self._run_by(Criterion(rule))
            rows.append(Alternative("pairwise", rule, *nomination, finding.model))
        return rows
