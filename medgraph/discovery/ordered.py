"""The ordered method: baseline, treatment, candidates and outcome as the blocks of a chain graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from medgraph.core.arrays import Floats, Ints
from medgraph.core.notes import Note
from medgraph.discovery.form_choice import ordered_forms
from medgraph.discovery.method import Edge, Finding, Method, SelectedGraph, edge_name
from medgraph.discovery.moderation import ModeratedLinks, with_moderator
from medgraph.discovery.neighbourhoods import Neighbourhood, Regressions, Sample
from medgraph.discovery.treatment_links import TreatmentLinks
from medgraph.loglinear.fit import chi_squared_p
from medgraph.loglinear.search.criteria import SearchSettings
from medgraph.missing.pooling import Stack
from medgraph.regression.terms.product import Product
from medgraph.regression.terms.spline import Spline
from medgraph.regression.terms.term import Term
from medgraph.study.study import Study

VERDICTS = ("mediator", "undecided", "moved by treatment only", "prognostic only", "unrelated", "set aside")
NEAREST_MISSES = 3
# Rows x columns beyond which subsamples skip the links among candidates, where those cannot change a nomination.
LARGEST_FULL_REPEAT = 50_000


class Route(NamedTuple):
    """How a candidate reaches the outcome through another."""

    through: str
    is_declared: bool  # every step follows the user's order


class Chain(NamedTuple):
    moved: tuple[str, ...]
    outcome: Neighbourhood
    routes: dict[str, Route]
    finding: Finding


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

    def chain(self, sample: Sample, among_candidates: bool = True) -> Chain:
        roles = self.roles
        moved = tuple(name for name, link in self.links.evidence(sample, exact=False).items() if link.margin > 0)
        outcome = sample.select(self.outcome, self.adjusted, roles.candidates)
        edges = [(roles.treatment, name) for name in moved] + [(name, self.outcome) for name in outcome.chosen]
        if outcome.evidence(roles.treatment)[0].margin > 0:
            edges.append((roles.treatment, self.outcome))
        model = "; ".join(sorted(map(edge_name, edges)))
        routes, inner = self._routes(sample, moved, outcome.chosen) if among_candidates else ({}, [])
        mediators = tuple(
            name for name in moved if name in outcome.chosen or (name in routes and routes[name].is_declared)
        )
        return Chain(moved, outcome, routes, Finding(model, (*edges, *inner), mediators, outcome.agree))

    def _routes(
        self, sample: Sample, moved: tuple[str, ...], linked: tuple[str, ...]
    ) -> tuple[dict[str, Route], list[Edge]]:
        """Work back from the outcome: each candidate that reaches it, given those not declared to come later."""
        roles = self.roles
        routes: dict[str, Route] = {}
        neighbours: dict[str, tuple[str, ...]] = {}
        pending = [(name, True) for name in linked]
        for name, is_sure in pending:  # grows as it is read
            if name not in neighbours:
                others = [other for other in roles.candidates if other != name and not roles.comes_before(name, other)]
                neighbours[name] = sample.select(name, self.adjusted, others).chosen if others else ()
            for other in neighbours[name]:
                route = Route(name, is_sure and roles.comes_before(other, name))
                if other not in linked and (other not in routes or route.is_declared > routes[other].is_declared):
                    routes[other] = route
                    if other in moved:
                        pending.append((other, route.is_declared))
        edges = {frozenset((other, name)): (other, name) for name, chosen in neighbours.items() for other in chosen}
        return routes, list(edges.values())

    def discover(self) -> "ChainGraph":
        chain = self.chain(self.regressions.whole)
        return ChainGraph(self, chain.finding, (self.outcome,), chain)

    def findings(self, counts: Floats) -> tuple[list[Finding], Ints]:
        samples = (Sample(self.regressions, self.regressions.stack.weights_for(row)) for row in counts)
        return [self.chain(sample, self.repeats_all_links).finding for sample in samples], np.arange(len(counts))

    def counts_edge(self, edge: Edge) -> bool:
        return self.repeats_all_links or not set(edge) <= set(self.roles.candidates)


@dataclass(frozen=True, eq=False)
class ChainGraph(SelectedGraph):
    method_name = "ordered"
    finder: Ordered
    chain: Chain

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
        return tuple(name for name in self.chain.moved if name in self.chain.routes and name not in self.mediators)

    def verdict(self, name: str) -> tuple[str, Note]:
        treatment, outcome = self.study.roles.treatment, self.outcomes[0]
        is_moved, is_linked = name in self.chain.moved, name in self.chain.outcome.chosen
        route = self.chain.routes.get(name)
        if is_moved and is_linked:
            return "mediator", Note("moved_and_linked", treatment=treatment, outcome=outcome)
        if is_moved and route and route.is_declared:
            return "mediator", Note("declared_route", treatment=treatment, outcome=outcome, through=route.through)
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
        for name, first in self.finder.links.evidence(self.finder.regressions.whole, exact=True).items():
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
            rows.append(row | {"form": self._form(name, state)})
        return in_order_of_verdicts(rows)

    @cached_property
    def nearest_misses(self) -> pd.DataFrame:
        """The candidates that were not nominated, by the margin of their weaker link."""
        table = self.screening[~self.screening["verdict"].isin(["mediator", "set aside"])]
        if table.empty:
            return table
        weaker = table[["treatment_margin", "outcome_margin"]].min(axis=1)
        return table.loc[weaker.sort_values(ascending=False, kind="stable").index[:NEAREST_MISSES]]


def in_order_of_verdicts(rows: list[dict[str, Any]]) -> pd.DataFrame:
    rows.sort(key=lambda row: (VERDICTS.index(row["verdict"]), -min(row["treatment_margin"], row["outcome_margin"])))
    return pd.DataFrame(rows)
