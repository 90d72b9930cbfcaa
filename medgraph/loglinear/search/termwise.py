"""The graphical and hierarchical spaces, whose models are fitted by proportional fitting on their prime pieces."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

import numpy as np

from medgraph.core import limits
from medgraph.core.arrays import Floats, Ints
from medgraph.core.errors import MedgraphError
from medgraph.core.notes import Note
from medgraph.graphs.enumeration import graphical_models, hierarchical_models
from medgraph.graphs.masks import Generators, cliques, edges_of, mask_of, maximal, members, union, within
from medgraph.graphs.primes import prime_pieces
from medgraph.loglinear.fit import chi_squared_p
from medgraph.loglinear.margins import Margins
from medgraph.loglinear.scoring import Scorer, terms_of
from medgraph.loglinear.search.spaces import Ends, Space, Step, Trace
from medgraph.loglinear.solution import Solution

LARGEST_PIECE = 20_000  # cells, of a piece that needs proportional fitting
MOST_STARTING_TERMS = 130  # all of seven variables' terms
Move = tuple[int, Generators]


def _facets(term: int) -> list[int]:
    return [term & ~(1 << place) for place in members(term)]


class Termwise(Space):
    @property
    @abstractmethod
    def smallest(self) -> Generators: ...

    @property
    @abstractmethod
    def largest(self) -> Generators: ...

    @abstractmethod
    def additions(self, model: Generators) -> Iterator[Move]: ...

    @abstractmethod
    def removals(self, model: Generators) -> Iterator[Move]: ...

    @property
    def why_not_from_saturated(self) -> Note | None:
        if math.prod(self.table.shape) > LARGEST_PIECE:
            return super().why_not_from_saturated or Note("saturated_too_large")
        return super().why_not_from_saturated

    def _can_fit(self, model: Generators, margins: Margins) -> bool:
        return margins.cells(union(model)) <= LARGEST_PIECE or all(
            margins.cells(union(piece)) <= (LARGEST_PIECE if len(piece) > 1 else limits.TABLE_CELLS)
            for piece in prime_pieces(model).pieces
        )

    def _change(self, scorer: Scorer, smaller: Generators, larger: Generators, term: int) -> float:
        """From the smaller model to the larger: in the criterion, or in log p against log alpha."""
        (low, few), (high, many) = scorer(smaller), scorer(larger)
        pairs = edges_of([term])
        gain = 2 * (high - low) * len(pairs) / sum(self.inflation[pair] for pair in pairs)
        if not self.criterion.is_test:
            return self.penalty(scorer.n) * (many - few) - gain
        inner = Solution(scorer.margins, smaller)
        df = Solution(scorer.margins, larger).rank_within(inner) - inner.rank
        # Past the smallest double, the statistic itself keeps the order.
        p_value = chi_squared_p(gain, df)
        return (math.log(p_value) if p_value > 0 else -750 - gain) - math.log(self.criterion.alpha)

    def _climb(self, scorer: Scorer, model: Generators, adding: bool, log: _Log) -> Generators:
        while True:
            best, choice = 0.0, None
            for term, other in self.additions(model) if adding else self.removals(model):
                if not self._can_fit(other, scorer.margins):
                    log.skipped.add(term)
                    continue
                change = (
                    self._change(scorer, model, other, term) if adding else -self._change(scorer, other, model, term)
                )
                log.met[other] = None
                if change < best - 1e-7:
                    best, choice = change, (term, other)
            if choice is None:
                return model
            term, model = choice
            shown = self.criterion.alpha * math.exp(best if adding else -best) if self.criterion.is_test else best
            log.steps.append(Step("forward" if adding else "backward", term, shown))

    def _search(self, scorer: Scorer, log: _Log) -> Ends:
        limits.check(
            len(self.table.variables),
            limits.TERMWISE_VARIABLES,
            f"variables in the {self.settings.space} space",
            'Use space="graphical" or "decomposable".',
        )
        if not self.admits(self.smallest):
            raise MedgraphError("max_order is too low for the required edges or the structural zeros. Raise it.")
        forward = self._climb(scorer, self.smallest, True, log) if self.forward or self.from_forward else self.smallest
        backward = (
            self._climb(scorer, forward if self.from_forward else self.largest, False, log)
            if self.backward
            else forward
        )
        forward = forward if self.forward else backward
        return Ends(
            forward,
            backward,
            backward if self.score(backward, scorer) < self.score(forward, scorer) - 1e-7 else forward,
        )

    def climb_all(self, counts: Floats) -> tuple[list[Ends], Ints]:
        return [self._search(Scorer(Margins(self.table, row)), _Log()) for row in counts], np.arange(len(counts))

    @cached_property
    def _traced(self) -> tuple[Ends, _Log]:
        log = _Log()
        return self._search(self.scorer, log), log

    def climb_traced(self) -> Trace:
        ends, log = self._traced
        notes = self.start_notes
        if log.skipped:
            notes.append(Note("moves_skipped", n=len(log.skipped), most_cells=LARGEST_PIECE))
        return Trace(ends, log.steps, notes)

    def rivals_met(self) -> list[Generators]:
        return list(self._traced[1].met)


class _Log:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.met: dict[Generators, None] = {}
        self.skipped: set[int] = set()


class Graphical(Termwise):
    """Every graph, with a term for each clique. Moves add or remove an edge."""

    most_enumerated = 5

    def every_model(self) -> list[Generators]:
        return graphical_models(len(self.table.variables))

    @cached_property
    def smallest(self) -> Generators:
        return cliques(self.required)

    @cached_property
    def largest(self) -> Generators:
        return self.allowed_graph

    def additions(self, model: Generators) -> Iterator[Move]:
        for edge in map(mask_of, combinations(range(len(self.table.variables)), 2)):
            if edge not in self.forbidden and not within(edge, model):
                yield edge, cliques([*model, edge])

    def removals(self, model: Generators) -> Iterator[Move]:
        for edge in map(mask_of, edges_of(model)):
            if not within(edge, self.required):
                ends = _facets(edge)
                yield edge, maximal(term & ~end if not edge & ~term else term for term in model for end in ends)


class Hierarchical(Termwise):
    """Every set of terms that holds its subterms. Moves add or remove one term."""

    most_enumerated = 5

    def every_model(self) -> list[Generators]:
        return hierarchical_models(len(self.table.variables))

    @property
    def smallest(self) -> Generators:
        return self.required

    @cached_property
    def largest(self) -> Generators:
        order = self.settings.max_order or len(self.table.variables)
        return maximal(
            mask_of(part)
            for clique in self.allowed_graph
            for part in combinations(members(clique), min(order, clique.bit_count()))
        )

    @property
    def why_not_from_saturated(self) -> Note | None:
        reason = super().why_not_from_saturated
        return reason or (Note("too_many_terms") if len(terms_of(self.largest)) > MOST_STARTING_TERMS else None)

    def additions(self, model: Generators) -> Iterator[Move]:
        terms, size = terms_of(model), len(self.table.variables)
        for term in sorted(
            {term | 1 << place for term in terms for place in range(size)} - terms - self.forbidden, key=members
        ):
            if term.bit_count() <= (self.settings.max_order or size) and terms.issuperset(_facets(term)):
                yield term, maximal([*model, term])

    def removals(self, model: Generators) -> Iterator[Move]:
        for term in sorted(model, key=members):
            if not within(term, self.required):
                yield term, maximal([*(other for other in model if other != term), *_facets(term)])
