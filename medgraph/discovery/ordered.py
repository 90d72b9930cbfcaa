"""The ordered method: baseline, treatment, candidates and outcome as the blocks of a chain graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from medgraph.core.arrays import Floats, Ints
from medgraph.core.notes import Note
from medgraph.discovery.form_choice import ordered_forms
from medgraph.discovery.joint_tests import (
    MOST_BY_CRITERION,
    NEAR_P,
    NEAR_Q,
    POSSIBLE_P,
    POSSIBLE_Q,
    JointTests,
    bartlett_factor,
)
from medgraph.discovery.method import Edge, Finding, Method, SelectedGraph, edge_name
from medgraph.discovery.moderation import ModeratedLinks, with_moderator
from medgraph.discovery.neighbourhoods import Evidence, Neighbourhood, Regressions, Sample
from medgraph.discovery.treatment_links import TreatmentLinks
from medgraph.loglinear.fit import chi_squared_p
from medgraph.loglinear.search.criteria import SearchSettings
from medgraph.missing.pooling import Stack
from medgraph.regression.terms.product import Product
from medgraph.regression.terms.spline import Spline
from medgraph.regression.terms.term import Term
from medgraph.study.study import Study

VERDICTS = (
    "mediator", "possible mediator", "undecided", "moved by treatment only", "prognostic only", "unrelated",
    "set aside",
)  # fmt: skip
NEAREST_MISSES = 3
# Rows x columns beyond which subsamples skip the links among candidates, where those cannot change a nomination.
LARGEST_FULL_REPEAT = 50_000


class Route(NamedTuple):
    """How a candidate reaches the outcome through another."""

    through: str
    is_declared: bool  # every step follows the user's order


class Links(NamedTuple):
    """What a search found for each predictor, from which the joint tests follow."""

    from_treatment: Mapping[str, Evidence]
    to_outcome: Neighbourhood
    routes: Mapping[str, Route]
    among_candidates: Mapping[str, Neighbourhood]


class Chain(NamedTuple):
    moved: tuple[str, ...]
    outcome: Neighbourhood
    routes: dict[str, Route]
    finding: Finding
    links: Links
    tests: JointTests | None = None  # where they decide the nomination


class Ordered(Method):
    def __init__(self, study: Study, settings: SearchSettings, seed: int, is_adaptive: bool) -> None:
        assert study.roles.outcome is not None
        self.study, self.settings, self.roles, self.outcome = study, settings, study.roles, study.roles.outcome
        forms = with_moderator(ordered_forms(study, settings.criterion) if is_adaptive else None, study)
        stack = Stack.of(study, seed, leave_missing=self.outcome, forms=forms.by_response() if forms else None)
        self.regressions = Regressions(stack, settings, forms, self.outcome, is_linear=not is_adaptive)
        # The treatment stays in every model, or a side effect could stand in for a direct effect.
        self.adjusted = [*self.roles.baseline, self.roles.treatment, *self.roles.confounders]
        self.repeats_all_links = (
            bool(self.roles.order) or self.regressions.predictors.matrix.size <= LARGEST_FULL_REPEAT
        )
        links = ModeratedLinks if self.roles.moderator in study.variables else TreatmentLinks
        self.links = links(self.regressions, self.roles.candidates, self.roles.baseline, self.roles.treatment)
        self.column_of = {name: variable.column for name, variable in study.variables.items()}
        columns = [self.column_of[name] for name in self.roles.candidates]
        self.columns = {column: place for place, column in enumerate(dict.fromkeys(columns))}
        self.owner = np.array([self.columns[column] for column in columns], np.int64)
        # Each link is the best of this many tests: one for each lag, with and without a moderator.
        self.n_tries = np.bincount(self.owner) * (2 if links is ModeratedLinks else 1)

    @property
    def is_by_rate(self) -> bool:
        """Whether the false discovery rate nominates. A criterion other than BIC is the user's own, and is kept."""
        return self.settings.criterion.rule == "bic" and self.study.n_candidates > MOST_BY_CRITERION

    def chain(self, sample: Sample, among_candidates: bool = True) -> Chain:
        chain = self.search(sample, among_candidates)
        if not self.is_by_rate:
            return chain
        tests = self.joint_tests(sample, chain.links)
        found = set(tests.discoveries())
        mediators = tuple(name for name in self.columns if name in found)
        routed = {name for name, route in chain.routes.items() if route.is_declared}
        # The false discovery rate may pass a link that the criterion did not.
        added = [(self.roles.treatment, name) for name in mediators if name not in chain.moved]
        added += [(name, self.outcome) for name in mediators if name not in chain.outcome.chosen and name not in routed]
        edges = (*chain.finding.edges, *added)
        return chain._replace(
            finding=Finding(self.model_name(edges), edges, mediators, chain.finding.agree), tests=tests
        )

    def model_name(self, edges: Sequence[Edge]) -> str:
        ends = {self.roles.treatment, self.outcome}
        return "; ".join(sorted(edge_name(edge) for edge in edges if ends & set(edge)))

    def joint_tests(self, sample: Sample, links: Links) -> JointTests:
        """In a subsample, a candidate that is far from nomination keeps its score test."""
        names, outcome = self.roles.candidates, links.to_outcome
        is_whole = sample is self.regressions.whole
        from_treatment = self.whole_links if is_whole else links.from_treatment
        statistics, dfs, _ = np.array([from_treatment[name] for name in names]).reshape(-1, 3).T
        first = self._p_values(statistics, dfs, float(sample.weights.sum()), len(self.links.matrix) - 1)
        second = np.ones(len(names))
        if outcome.stepwise is not None and outcome.selection is not None:
            places = [outcome.predictors.place[name] for name in names]
            statistics, dfs = (each[places] for each in outcome.scores())
            is_near = (first < NEAR_P) & (special.chdtrc(np.maximum(dfs, 1), statistics) < NEAR_P)
            for place in np.flatnonzero(is_whole | is_near | (outcome.selection.states[places] > 0)):
                statistics[place], dfs[place], _ = outcome.evidence(names[place])[0]
            n = float(outcome.stepwise.regression.weights.sum())
            second = self._p_values(statistics, dfs, n, len(outcome.selection.fit.active))
        direct = dict(zip(names, second.tolist(), strict=True))
        second = np.array([_along_route(name, direct, links) for name in names])
        by_column = np.ones((2, len(self.columns)))
        for smallest, p_values in zip(by_column, (first, second), strict=True):
            np.minimum.at(smallest, self.owner, p_values * self.n_tries[self.owner])  # Bonferroni
        return JointTests(list(self.columns), by_column[0], by_column[1], self.study.n_candidates, self.study.prescreen)

    def _p_values(self, statistics: Floats, dfs: Floats | Ints, n: float, n_coefficients: int) -> Floats:
        factor = bartlett_factor(n, n_coefficients) if self.is_by_rate else 1.0
        return np.where(dfs > 0, special.chdtrc(np.maximum(dfs, 1), np.maximum(statistics, 0) * factor), 1.0)

    @cached_property
    def whole_links(self) -> dict[str, Evidence]:
        return self.links.evidence(self.regressions.whole, exact=True)

    def search(self, sample: Sample, among_candidates: bool) -> Chain:
        """The links that the criterion selects, and the mediators that they imply."""
        roles, from_treatment = self.roles, self.links.evidence(sample, exact=False)
        moved = tuple(name for name, link in from_treatment.items() if link.margin > 0)
        outcome = sample.select(self.outcome, self.adjusted, roles.candidates, moved if self.is_by_rate else ())
        edges = [(roles.treatment, name) for name in moved] + [(name, self.outcome) for name in outcome.chosen]
        if outcome.evidence(roles.treatment)[0].margin > 0:
            edges.append((roles.treatment, self.outcome))
        routes, neighbours = self._routes(sample, moved, outcome.chosen) if among_candidates else ({}, {})
        inner = {frozenset((other, name)): (other, name) for name, own in neighbours.items() for other in own.chosen}
        mediators = tuple(
            name for name in moved if name in outcome.chosen or (name in routes and routes[name].is_declared)
        )
        finding = Finding(self.model_name(edges), (*edges, *inner.values()), mediators, outcome.agree)
        return Chain(moved, outcome, routes, finding, Links(from_treatment, outcome, routes, neighbours))

    def _routes(
        self, sample: Sample, moved: tuple[str, ...], linked: tuple[str, ...]
    ) -> tuple[dict[str, Route], dict[str, Neighbourhood]]:
        """Work back from the outcome: each candidate that reaches it, given those not declared to come later."""
        roles = self.roles
        routes: dict[str, Route] = {}
        neighbours: dict[str, Neighbourhood] = {}
        pending = [(name, True) for name in linked]
        for name, is_sure in pending:  # grows as it is read
            if name not in neighbours:
                others = [other for other in roles.candidates if other != name and not roles.comes_before(name, other)]
                if not others:
                    continue
                neighbours[name] = sample.select(name, self.adjusted, others)
            for other in neighbours[name].chosen:
                route = Route(name, is_sure and roles.comes_before(other, name))
                if other not in linked and (other not in routes or route.is_declared > routes[other].is_declared):
                    routes[other] = route
                    if other in moved:
                        pending.append((other, route.is_declared))
        return routes, neighbours

    def discover(self) -> ChainGraph:
        chain = self.chain(self.regressions.whole)
        return ChainGraph(self, chain.finding, (self.outcome,), chain)

    def findings(self, counts: Floats) -> tuple[list[Finding], Ints]:
        samples = (Sample(self.regressions, self.regressions.stack.weights_for(row)) for row in counts)
        return [self.chain(sample, self.repeats_all_links).finding for sample in samples], np.arange(len(counts))

    def counts_edge(self, edge: Edge) -> bool:
        return self.repeats_all_links or not set(edge) <= set(self.roles.candidates)


def _along_route(name: str, to_outcome: Mapping[str, float], links: Links) -> float:
    """A declared route to the outcome is as strong as its weakest step."""
    route = links.routes.get(name)
    if route is None or not route.is_declared:
        return to_outcome[name]
    step = links.among_candidates[route.through].evidence(name)[0]
    onward = _along_route(route.through, to_outcome, links)
    return min(to_outcome[name], max(chi_squared_p(step.statistic, step.df), onward))


@dataclass(frozen=True, eq=False)
class ChainGraph(SelectedGraph):
    method_name = "ordered"
    finder: Ordered
    chain: Chain

    @cached_property
    def tests(self) -> JointTests:
        return self.chain.tests or self.finder.joint_tests(self.finder.regressions.whole, self.chain.links)

    @cached_property
    def p_and_q(self) -> dict[str, tuple[float, float]]:
        pairs = zip(self.tests.p_values.tolist(), self.tests.q_values.tolist(), strict=True)
        return dict(zip(self.tests.names, pairs, strict=True))

    @cached_property
    def possible_mediators(self) -> tuple[str, ...]:
        return tuple(name for name in self.tests.within(POSSIBLE_P, POSSIBLE_Q) if name not in self.mediators)

    @property
    def nearest_misses(self) -> tuple[str, ...]:
        passed = {*self.mediators, *self.possible_mediators}
        return tuple(name for name in self.tests.within(NEAR_P, NEAR_Q) if name not in passed)[:NEAREST_MISSES]

    def strongest(self, names: Sequence[str], most: int) -> tuple[str, ...]:
        if len(names) <= most:
            return tuple(names)
        kept = [name for name in self.tests.ranked() if name in names][:most]
        return tuple(name for name in names if name in kept)

    @property
    def kept_in_outcome_model(self) -> tuple[str, ...]:
        return tuple(name for name in self.chain.outcome.chosen if name not in self.mediators)

    @property
    def adjusted_terms(self) -> Mapping[str, Sequence[Term]]:
        """The treatment's are those of its links to the candidates."""
        roles, chosen = self.study.roles, self.finder.regressions.forms.adjustments
        linked = [name for name in roles.candidates if name in self.chain.outcome.chosen or name in self.chain.routes]
        terms = {name: chosen.get(name, ()) for name in [self.finder.outcome, *linked]}
        return {name: each for name, each in (terms | {roles.treatment: self.finder.links.adjustment}).items() if each}

    @property
    def link_terms(self) -> Mapping[Edge, Sequence[Term]]:
        extensions, outcome = self.finder.regressions.extensions, self.finder.outcome
        return {(name, outcome): extensions[name] for name in self.chain.outcome.in_full if name in extensions}

    @property
    def undecided(self) -> tuple[str, ...]:
        return tuple(name for name in self.chain.moved if self.verdict(name)[0] == "undecided")

    def verdict(self, name: str) -> tuple[str, Note]:
        treatment, outcome = self.study.roles.treatment, self.outcomes[0]
        is_moved, is_linked = name in self.chain.moved, name in self.chain.outcome.chosen
        route = self.chain.routes.get(name)
        is_routed = route is not None and route.is_declared
        if name in self.mediators and route and is_routed:
            return "mediator", Note("declared_route", treatment=treatment, outcome=outcome, through=route.through)
        if name in self.mediators:
            return "mediator", Note("moved_and_linked", treatment=treatment, outcome=outcome)
        if name in self.possible_mediators:
            return "possible mediator", Note("possible")
        if is_moved and (is_linked or is_routed):
            place = self.finder.columns[name]
            is_more_moved = self.tests.treatment_p[place] < self.tests.outcome_p[place]
            return "moved by treatment only" if is_more_moved else "prognostic only", Note("within_chance")
        if is_moved and route:
            return "undecided", Note("undeclared_route", outcome=outcome, through=route.through)
        if is_moved:
            return "moved by treatment only", Note("moved_only", outcome=outcome)
        if is_linked:
            return "prognostic only", Note("linked_only", treatment=treatment, outcome=outcome)
        return "unrelated", Note("no_link")

    def _form(self, name: str, state: int) -> str | None:
        """How the candidate enters the outcome's model, where there is a choice."""
        shared = self.finder.regressions
        variable = shared.stack.study.variables[name]
        kinds = {type(term) for term in shared.extensions.get(name, ())} if state == 2 else set()
        if kinds and self.study.roles.moderator in shared.extensions[name][-1].variables:
            return f"by {self.study.roles.moderator}"
        if variable.type == "ordinal":
            form = "factor" if state == 2 else "score"
        elif shared.is_adaptive and not variable.levels:
            form = "curve" if Spline in kinds else "line"
        else:
            return "by arm" if kinds else None
        return f"{form} by arm" if Product in kinds else form

    def _verdicts(self) -> pd.DataFrame:
        rows: list[dict[str, Any]] = []
        variables = self.finder.regressions.stack.study.variables
        for name, first in self.finder.whole_links.items():
            second, state = self.chain.outcome.evidence(name)
            row: dict[str, Any] = {"candidate": name, "type": variables[name].type}
            row |= dict(zip(("verdict", "reason"), self.verdict(name), strict=True))
            for link, evidence in (("treatment", first), ("outcome", second)):
                row |= {
                    f"{link}_statistic": evidence.statistic,
                    f"{link}_df": evidence.df,
                    f"{link}_p": chi_squared_p(evidence.statistic, evidence.df),
                    f"{link}_margin": evidence.margin,
                }
            p_value, q_value = self.p_and_q[self.finder.column_of[name]]
            rows.append(row | {"form": self._form(name, state), "p_value": p_value, "q_value": q_value})
        return in_order_of_verdicts(rows)


def in_order_of_verdicts(rows: list[dict[str, Any]]) -> pd.DataFrame:
    rows.sort(key=lambda row: (VERDICTS.index(row["verdict"]), row["p_value"]))
    return pd.DataFrame(rows)
