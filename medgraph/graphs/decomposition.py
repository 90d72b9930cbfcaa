"""Weak decompositions that set the treatment apart, and the mediators that they nominate.

(A, B, C) is a weak decomposition when B is complete and every path from A to C passes through it. A is then
independent of C given B (Lauritzen, 1996).
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import combinations, islice
from typing import NamedTuple

from medgraph.core.notes import Note
from medgraph.graphs.masks import components, mask_of, members, neighbours_of, union

MOST_DECOMPOSITIONS = 100


class Decomposition(NamedTuple):
    a: frozenset[str]
    b: frozenset[str]
    c: frozenset[str]

    def __str__(self) -> str:
        return "(" + ", ".join("{" + ", ".join(sorted(part)) + "}" for part in self) + ")"


class Nomination(NamedTuple):
    mediators: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()  # nearest first
    obstacle: Note | None = None  # why there is no mediator


class TreatmentGraph:
    """A graph seen from the treatment, with the variables that are conditioned on taken out."""

    def __init__(self, names: Sequence[str], terms: Iterable[int], treatment: str, given: Collection[str]) -> None:
        self.names, self.treatment = names, treatment
        self.vertices = mask_of(place for place, name in enumerate(names) if name not in given)
        singles = [1 << place for place in members(self.vertices)]
        self.neighbours = neighbours_of([*singles, *(term & self.vertices for term in terms)])
        self.adjacent = self.neighbours[names.index(treatment)]
        self.beyond = self.vertices & ~self.adjacent & ~(1 << names.index(treatment))

    def _named(self, mask: int) -> tuple[str, ...]:
        return tuple(self.names[place] for place in members(mask))

    def _missing_edges(self) -> list[tuple[str, ...]]:
        pairs = combinations(members(self.adjacent), 2)
        return [self._named(1 << one | 1 << other) for one, other in pairs if not self.neighbours[one] >> other & 1]

    def decompositions(self) -> tuple[Decomposition, ...]:
        """Those with A the treatment and B and C not empty, smallest B first."""
        if not self.adjacent or self._missing_edges():
            return ()
        separators = [(self.adjacent, -1)]
        for separator, last in islice(separators, MOST_DECOMPOSITIONS):  # grows as it is read
            separators += [
                (separator | 1 << place, place)
                for place in members(self.beyond)
                if place > last and not separator & ~self.neighbours[place]
            ]
        return tuple(
            Decomposition(
                frozenset([self.treatment]), frozenset(self._named(b)), frozenset(self._named(self.beyond & ~b))
            )
            for b, _ in separators[:MOST_DECOMPOSITIONS]
            if self.beyond & ~b
        )

    def nominate(self, outcome: str | None = None) -> Nomination:
        """The smallest B holds the mediators, and the members of C that they reach are the outcomes."""
        adjacent = self._named(self.adjacent)
        if not adjacent:
            return Nomination(obstacle=Note("isolated", treatment=self.treatment))
        if outcome in adjacent:
            return Nomination(obstacle=Note("joined_directly", treatment=self.treatment, outcome=outcome))
        if gaps := self._missing_edges():
            return Nomination(
                obstacle=Note("neighbours_not_complete", treatment=self.treatment, neighbours=adjacent, gap=gaps[0])
            )
        reached = union(part for part, touched in components(self.beyond, self.neighbours) if touched)
        outcomes: list[str] = []
        ring = self.adjacent
        while ring := union(self.neighbours[place] for place in members(ring)) & reached:
            outcomes += self._named(ring)
            reached &= ~ring
        if not outcomes or (outcome is not None and outcome not in outcomes):
            return Nomination(
                obstacle=Note("nothing_beyond", treatment=self.treatment, neighbours=adjacent, outcome=outcome)
            )
        return Nomination(adjacent, tuple(outcomes) if outcome is None else (outcome,))
