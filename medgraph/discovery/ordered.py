"""The ordered method: baseline, treatment, candidates and outcome as the blocks of a chain graph."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from medgraph.core.arrays import Floats, Ints
from medgraph.discovery.method import NO_EVIDENCE_CAUTION, Discovery, Edge, Finding, Method, edge_name
from medgraph.discovery.neighbourhoods import Neighbourhood, Regressions, Sample, extended_penalty
from medgraph.discovery.treatment_links import TreatmentLinks
from medgraph.loglinear.fit import chi_squared_p
from medgraph.loglinear.search.criteria import SearchSettings
from medgraph.missing.pooling import Stack
from medgraph.results import listed, p_text, table_text
from medgraph.study.study import Study

VERDICTS = ("mediator", "undecided", "moved by treatment only", "prognostic only", "unrelated", "set aside")
ROWS_SHOWN = 25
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
    def __init__(self, study: Study, settings: SearchSettings, seed: int) -> None:
        assert study.roles.outcome is not None
        self.study, self.settings, self.roles, self.outcome = study, settings, study.roles, study.roles.outcome
        self.regressions = Regressions(Stack.of(study, seed, leave_missing=self.outcome), settings, self.outcome)
        # The treatment stays in every model, or a side effect could stand in for a direct effect.
        self.adjusted = [*self.roles.baseline, self.roles.treatment, *self.roles.confounders]
        self.repeats_all_links = (
            bool(self.roles.order) or self.regressions.predictors.matrix.size <= LARGEST_FULL_REPEAT
        )
        self.links = TreatmentLinks(self.regressions, self.roles.candidates, self.roles.baseline, self.roles.treatment)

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

    def discover(self) -> "OrderedDiscovery":
        chain = self.chain(self.regressions.whole)
        return OrderedDiscovery(self, chain.finding, (self.outcome,), chain)

    def findings(self, counts: Floats) -> tuple[list[Finding], Ints]:
        samples = (Sample(self.regressions, self.regressions.stack.weights_for(row)) for row in counts)
        return [self.chain(sample, self.repeats_all_links).finding for sample in samples], np.arange(len(counts))

    def counts_edge(self, edge: Edge) -> bool:
        return self.repeats_all_links or not set(edge) <= set(self.roles.candidates)


@dataclass(frozen=True, eq=False, repr=False)
class OrderedDiscovery(Discovery):
    finder: Ordered
    chain: Chain

    @property
    def method(self) -> str:
        return "ordered"

    @property
    def kept_in_outcome_model(self) -> tuple[str, ...]:
        return tuple(name for name in self.chain.outcome.chosen if name not in self.mediators)

    @property
    def undecided(self) -> tuple[str, ...]:
        return tuple(name for name in self.chain.moved if name in self.chain.routes and name not in self.mediators)

    def _verdict(self, name: str) -> tuple[str, str]:
        treatment, outcome = self.study.roles.treatment, self.outcomes[0]
        is_moved, is_linked, route = (
            name in self.chain.moved,
            name in self.chain.outcome.chosen,
            self.chain.routes.get(name),
        )
        if is_moved and is_linked:
            return "mediator", f"{treatment} moves it, and it is linked to {outcome}"
        if is_moved and route and route.is_declared:
            return "mediator", f"{treatment} moves it, and it reaches {outcome} through the later {route.through}"
        if is_moved and route:
            return (
                "undecided",
                f"it reaches {outcome} only through {route.through}: a mediator if it comes first, else a correlate",
            )
        if is_moved:
            return "moved by treatment only", f"no link to {outcome} was found"
        if is_linked:
            return "prognostic only", f"it is linked to {outcome}, but {treatment} was not found to move it"
        return "unrelated", "neither link was found"

    def _screening(self) -> pd.DataFrame:
        rows: list[dict[str, Any]] = []
        for name, first in self.finder.links.evidence(self.finder.regressions.whole, exact=True).items():
            second, state = self.chain.outcome.evidence(name)
            row: dict[str, Any] = {"candidate": name, "type": self.study.variables[name].type}
            row |= dict(zip(("verdict", "reason"), self._verdict(name), strict=True))
            for link, evidence in (("treatment", first), ("outcome", second)):
                row |= {
                    f"{link}_statistic": evidence.statistic,
                    f"{link}_df": evidence.df,
                    f"{link}_p": chi_squared_p(evidence.statistic, evidence.df),
                    f"{link}_margin": evidence.margin,
                }
            rows.append(row | {"form": ("score", "factor")[state == 2] if row["type"] == "ordinal" else None})
        rows.sort(
            key=lambda row: (VERDICTS.index(row["verdict"]), -min(row["treatment_margin"], row["outcome_margin"]))
        )
        return pd.DataFrame(rows)

    @cached_property
    def nearest_misses(self) -> pd.DataFrame:
        """The candidates that were not nominated, by the margin of their weaker link."""
        table = self._table[~self._table["verdict"].isin(["mediator", "set aside"])]
        if table.empty:
            return table
        weaker = table[["treatment_margin", "outcome_margin"]].min(axis=1)
        return table.loc[weaker.sort_values(ascending=False, kind="stable").index[:NEAREST_MISSES]]

    @property
    def explanation(self) -> str:
        treatment, outcome = self.study.roles.treatment, self.outcomes[0]
        if self.mediators:
            verb, each = ("are", "each") if len(self.mediators) > 1 else ("is", "it")
            why = f"{treatment} moves {each}, and {each} leads on to {outcome}"
            return f"{listed(self.mediators)} {verb} nominated: {why}."
        if not self.study.roles.candidates:
            return "No mediator is nominated, as every candidate was set aside."
        return f"No mediator is nominated: no candidate is both moved by {treatment} and linked to {outcome}."

    def search_lines(self) -> list[str]:
        settings, roles = self.finder.settings, self.study.roles
        extended = "extended " * (settings.criterion.rule == "bic" and extended_penalty(len(roles.candidates)) > 0)
        how = "forward and backward" if settings.direction == "both" else settings.direction
        adjusted = [*roles.baseline, *roles.confounders]
        given = f", adjusting for {listed(adjusted)}" if adjusted else ""
        lines = [f"Ordered method: links selected {how} by {extended}{settings.criterion.words}{given}."]
        return lines + ["The two directions disagree on the outcome's model; the better score is taken."] * (
            not self.agree
        )

    def evidence_table(self) -> pd.DataFrame:
        table = self._table
        if "treatment_p" not in table:
            return table[["candidate", "verdict", "reason"]]

        def shown(link: str) -> list[str]:
            pairs = zip(table[f"{link}_margin"], table[f"{link}_p"], strict=True)
            return ["" if pd.isna(p) else f"{margin:+.1f} ({p_text(p)})" for margin, p in pairs]

        links = {"link from treatment": shown("treatment"), "link to outcome": shown("outcome")}
        return pd.DataFrame(
            {"candidate": table["candidate"], **links, "verdict": table["verdict"], "reason": table["reason"]}
        )

    def detail_lines(self) -> list[str]:
        table = self.evidence_table()
        table = table[table["verdict"] != "set aside"].drop(columns="reason")
        if table.empty:
            return []
        more = [f"  and {len(table) - ROWS_SHOWN:,} more, which tidy() and --json list"] * (len(table) > ROWS_SHOWN)
        return [
            table_text(table.head(ROWS_SHOWN)),
            *more,
            "A link is selected when it improves the criterion: a margin above zero.",
        ]

    def cautions(self) -> list[str]:
        notes = [
            f"{name} is undecided: {self._verdict(name)[1]}. If you know which, declare the order."
            for name in self.undecided[:3]
        ]
        notes += [f"Also undecided: {listed(self.undecided[3:])}."] * (len(self.undecided) > 3)
        if not self.mediators:
            misses = [
                f"{row.candidate} (from treatment {p_text(row.treatment_p)}, to outcome {p_text(row.outcome_p)})"
                for row in self.nearest_misses.itertuples()
            ]
            notes += [f"Nearest {'misses' if len(misses) > 1 else 'miss'}: {listed(misses)}."] * bool(misses)
            notes.append(NO_EVIDENCE_CAUTION)
        return notes
