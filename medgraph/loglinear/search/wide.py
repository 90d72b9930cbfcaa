"""The graphical space on many variables, where no model is fitted while searching.

A least-squares pseudo-likelihood proposes each variable's neighbours. Its form is only approximate, so each edge
must then hold within the strata of one end's other neighbours, which is what the local Markov property asks. Last
come the pairs whose association changes with the level of a shared neighbour, and so may cancel on average.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from medgraph.core import limits
from medgraph.core.arrays import Flags, Floats, Ints
from medgraph.core.notes import Note
from medgraph.graphs.masks import Generators, cliques, mask_of
from medgraph.loglinear.scoring import Scorer
from medgraph.loglinear.search.criteria import Criterion, SearchSettings
from medgraph.loglinear.search.indicator_regression import Indicators, Regression
from medgraph.loglinear.search.spaces import Ends, Space, Step, Trace
from medgraph.loglinear.search.stratified import StratifiedTests
from medgraph.loglinear.search.termwise import Graphical
from medgraph.study.table import Table

MOST_EXACT_VARIABLES = 10
MOST_PROPOSED = 25  # by one variable. It may have more neighbours, as others propose it too
MOST_MODIFIER_LEVELS = 10
NEAR_MOVES = 25
Pair = tuple[int, int]


class WideGraphical(Space):
    most_enumerated = Graphical.most_enumerated

    def __init__(self, table: Table, settings: SearchSettings, *arguments: Any, **keywords: Any) -> None:
        limits.check(
            sum(table.shape),
            limits.WIDE_LEVELS,
            "levels in all, in the graphical space,",
            'Merge levels, or use space="decomposable".',
        )
        if settings.criterion.is_default:  # AIC would join up to a sixth of all unrelated pairs
            settings = replace(settings, criterion=Criterion("bic"))
        super().__init__(table, settings, *arguments, **keywords)
        self.fixed = self.adjacency(self.required)
        self.movable = ~(self.fixed | self.adjacency(self.forbidden) | np.eye(len(self.fixed), dtype=bool))
        widths = np.array(table.shape) - 1
        self.df = np.outer(widths, widths)

    def prices(self, n: float, df: Ints) -> Floats:
        """The evidence that each edge needs. BIC is extended, with gamma = 1/2 (Foygel and Drton, 2010)."""
        if self.criterion.is_test:
            distinct, place = np.unique(np.maximum(df, 1), return_inverse=True)
            return special.chdtri(distinct, self.criterion.alpha)[place].reshape(df.shape)
        return self.penalty(n) * df + (2 * math.log(len(self.df)) if self.criterion.rule == "bic" else 0)

    def model_of(self, graph: Flags) -> Generators:
        return cliques([*(1 << place for place in range(len(graph))), *map(mask_of, _pairs(graph))])

    def every_model(self) -> list[Generators]:
        raise NotImplementedError("a wide space is never enumerated")

    def climb_all(self, counts: Floats) -> tuple[list[Ends], Ints]:
        models = [self.model_of(Selection(self, row).select().graph) for row in counts]
        return [Ends(model, model, model) for model in models], np.arange(len(counts))

    @cached_property
    def _traced(self) -> Selection:
        return Selection(self, self.table.counts).select()

    def _step(self, direction: str, pair: Pair, evidence: float) -> Step:
        if self.criterion.is_test:
            return Step(direction, mask_of(pair), float(special.chdtrc(self._traced.df[pair], evidence)))
        change = float(self._traced.prices[pair] - evidence)
        return Step(direction, mask_of(pair), change if direction == "forward" else -change)

    def climb_traced(self) -> Trace:
        found = self._traced
        proposed = sorted([*_pairs(found.graph & self.movable), *found.dropped], key=lambda pair: -found.proposed[pair])
        steps = [self._step("forward", pair, found.proposed[pair]) for pair in proposed]
        steps += [self._step("backward", pair, evidence) for pair, evidence in found.dropped.items()]
        notes = [Note("proposals_capped", n=found.n_capped, most=MOST_PROPOSED)] if found.n_capped else []
        pairs = np.triu(self.movable & (self.df > 0))
        by_chance = float(special.chdtrc(self.df[pairs], self.prices(self.table.n, self.df[pairs])).sum())
        if self.criterion.rule != "bic" and by_chance >= 1:
            notes.append(Note("edges_by_chance", n=round(by_chance), pairs=int(pairs.sum())))
        model = self.model_of(found.graph)
        return Trace(Ends(model, model, model), steps, notes)

    @cached_property
    def _differences(self) -> dict[Generators, float]:
        """The selected model and those one doubtful edge from it, each with its criterion less the selected one's."""
        found = self._traced
        prices = self.penalty(self.table.n) * found.df if self.criterion.is_test else found.prices
        surplus = {pair: found.evidence(pair) - prices[pair] for pair in _pairs(found.graph & self.movable)}
        changes = {pair: surplus[pair] for pair in sorted(surplus, key=surplus.__getitem__)[:NEAR_MOVES]}
        changes |= {pair: prices[pair] - found.evidence(pair) for pair in found.nearest_misses()}
        differences = {self.model_of(found.graph): 0.0}
        for (one, other), change in changes.items():
            moved = found.graph.copy()
            moved[one, other] ^= True
            differences[self.model_of(moved)] = float(change)
        return differences

    def rivals_met(self) -> list[Generators]:
        return list(self._differences)

    def score(self, model: Generators, scorer: Scorer) -> float:
        """Known only for the rivals met, and only approximately."""
        return self._differences[model]


class Selection:
    """One run of the search, on one row of counts."""

    def __init__(self, space: WideGraphical, counts: Floats) -> None:
        self.space, self.n, self.df = space, float(counts.sum()), space.df.copy()
        self.prices = space.prices(self.n, self.df)
        self.indicators, self.tests = Indicators(space.table, counts), StratifiedTests(space.table, counts)
        self.graph = space.fixed.copy()
        self.proposed = np.zeros(self.graph.shape)  # each pair's evidence in the regression of the end that has more
        self.dropped: dict[Pair, float] = {}
        self.modifiers: dict[Pair, int] = {}
        self.n_capped = 0
        self._log_levels = np.log(space.table.shape)
        self._known: dict[tuple[Any, ...], float] = {}

    def select(self) -> Selection:
        for place in range(len(self.graph)):
            chosen = self._propose(place)
            self.graph[place, chosen] = self.graph[chosen, place] = True
        self._drop_unconfirmed()
        self._readmit()
        self._add_modified()
        self._drop_unconfirmed()
        return self

    def _record(self, place: int, evidence: Floats) -> None:
        self.proposed[place] = self.proposed[:, place] = np.maximum(self.proposed[place], evidence)

    def _propose(self, place: int) -> list[int]:
        """Forward selection of one variable's neighbours, and then backward."""
        space, prices, inflation = self.space, self.prices[place], self.space.inflation[place]
        fixed = np.flatnonzero(space.fixed[place]).tolist()
        regression, chosen = Regression(self.indicators, place, fixed), list[int]()
        at_entry = np.zeros(len(prices))
        while True:
            evidence = regression.gains() / inflation
            surplus = np.where(space.movable[place], evidence - prices, 0).round(7)
            best = int(surplus.argmax())
            if surplus[best] <= 0:
                break
            if len(chosen) == MOST_PROPOSED:
                self.n_capped += 1
                break
            regression.add(best)
            chosen.append(best)
            at_entry[best] = evidence[best]
        evidence += at_entry
        while space.backward and len(chosen) > 1:
            evidence[chosen] = self.indicators.losses(place, [*chosen, *fixed])[: len(chosen)] / inflation[chosen]
            surplus = (evidence - prices)[chosen].round(7)
            if surplus.min() > 0:
                break
            chosen.pop(int(surplus.argmin()))
        self._record(place, evidence)
        return chosen

    def _given(self, pair: Pair) -> list[tuple[int, ...]]:
        """Each end's other neighbours, shared ones first and then the strongest. The smaller table comes first."""
        others = self.graph[list(pair)]
        others[:, pair] = False
        given = []
        for end in np.argsort((others @ self._log_levels).round(7), kind="stable"):
            places = np.flatnonzero(others[end])
            order = np.lexsort((-self.proposed[pair[end], places].round(7), ~others[1 - end, places]))
            given.append(tuple(places[order].tolist()))
        return given

    def _once(self, test: Callable[..., float], *arguments: Any) -> float:
        if (test, arguments) not in self._known:
            self._known[test, arguments] = test(*arguments)
        return self._known[test, arguments]

    def _information(self, pair: Pair, given: tuple[int, ...]) -> float:
        return self._once(self.tests.information, *pair, given)

    def _check(self, pair: Pair, modifier: int | None = None) -> float:
        (given, spare), modifier = self._given(pair), self.modifiers.get(pair, modifier)
        inflation = self.space.inflation[pair]
        if modifier is not None:
            return self._once(self.tests.evidence_by_level, *pair, given, modifier) / inflation
        evidence = self._once(self.tests.evidence, *pair, given) / inflation
        # Strata in which one end hardly varies cannot refute an edge, so the other end's are used.
        if evidence <= self.prices[pair] and self._information(pair, spare) > 2 * self._information(pair, given):
            return self._once(self.tests.evidence, *pair, spare) / inflation
        return evidence

    def _join(self, pair: Pair) -> None:
        self.graph[pair] = self.graph[pair[::-1]] = True
        self.dropped.pop(pair, None)

    def _readmit(self) -> None:
        """An edge may have failed only in strata that edges since dropped had made too fine."""
        for pair in list(self.dropped):
            if self._check(pair) > self.prices[pair]:
                self._join(pair)

    def _modified_pairs(self) -> list[tuple[float, Pair, int]]:
        """Unjoined pairs whose association differs by a shared neighbour's level, the clearest first."""
        space, found = self.space, []
        for modifier, levels in enumerate(space.table.shape):
            places = np.flatnonzero(self.graph[modifier])
            among = np.ix_(places, places)
            is_open = np.triu(space.movable[among] & ~self.graph[among])
            if 1 < levels <= MOST_MODIFIER_LEVELS and is_open.any():
                evidence = self.tests.heterogeneity(places.tolist(), modifier) / space.inflation[among]
                shortfall = (space.prices(self.n, space.df[among] * (levels - 1)) - evidence).round(7)
                found += [
                    (shortfall[one, other], (int(places[one]), int(places[other])), modifier)
                    for one, other in np.argwhere(is_open & (shortfall < 0))
                ]
        return sorted(found)[: len(self.graph)]

    def _add_modified(self) -> None:
        for _, pair, modifier in self._modified_pairs():
            if self.graph[pair]:
                continue
            df = self.space.df[pair] * self.space.table.shape[modifier]
            evidence, price = self._check(pair, modifier), self.space.prices(self.n, np.array([df]))[0]
            if evidence > price:
                self._join(pair)
                self.modifiers[pair], self.df[pair], self.prices[pair] = modifier, df, price
                self.proposed[pair] = self.proposed[pair[::-1]] = evidence

    def _drop_unconfirmed(self) -> None:
        """The weakest first, and each is checked again at its turn, since two edges may stand in for each other."""

        def surplus(pair: Pair) -> float:
            return round(self._check(pair) - self.prices[pair], 7)

        while failing := [pair for pair in _pairs(self.graph & self.space.movable) if surplus(pair) <= 0]:
            for pair in sorted(failing, key=surplus):
                if surplus(pair) <= 0:
                    self.dropped[pair] = self._check(pair)
                    self.graph[pair] = self.graph[pair[::-1]] = False

    def evidence(self, pair: Pair) -> float:
        """An edge must pass both stages, so the weaker counts."""
        return min(self._check(pair), self.proposed[pair])

    def nearest_misses(self) -> list[Pair]:
        absent = np.argwhere(np.triu(self.space.movable & ~self.graph & (self.space.df > 0)))
        shortfall = (self.prices - self.proposed)[tuple(absent.T)]
        return [(one, other) for one, other in absent[np.argsort(shortfall, kind="stable")[:NEAR_MOVES]].tolist()]

    def left_out_of(self, model: Generators) -> list[Pair]:
        """Some pairs that another search's model keeps apart, although both stages would join them."""
        self.graph = self.space.adjacency(model)
        for place, row in enumerate(self.graph):
            if row.sum() <= MOST_PROPOSED:
                gains = Regression(self.indicators, place, np.flatnonzero(row).tolist()).gains()
                self._record(place, gains / self.space.inflation[place])
        misses = [pair for pair in self.nearest_misses() if self.proposed[pair] > self.prices[pair]]
        return [pair for pair in misses if self._check(pair) > self.prices[pair]]


def _pairs(graph: Flags) -> list[Pair]:
    return [(one, other) for one, other in np.argwhere(np.triu(graph)).tolist()]


def missed_edges(space: Space, model: Generators) -> Sequence[Pair]:
    """Pairs that a wide decomposable model should have joined, the clearest first."""
    table, settings = space.table, space.settings
    if (
        settings.space != "decomposable"
        or len(table.variables) <= MOST_EXACT_VARIABLES
        or sum(table.shape) > limits.WIDE_LEVELS
        or space.penalty(table.n) > math.log(max(table.n, 8))  # the user asked for few edges
    ):
        return []
    wide = WideGraphical(
        table, replace(settings, criterion=Criterion("bic")), space.inflation, distinct_share=space.distinct_share
    )
    return Selection(wide, table.counts).left_out_of(model)
