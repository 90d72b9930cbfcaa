"""Sets of variables as the bits of an integer. Their order is that of the integers, so it never depends on hashing."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import combinations

# A hierarchical model: its largest terms, sorted.
Generators = tuple[int, ...]


def mask_of(places: Iterable[int]) -> int:
    return sum(1 << place for place in set(places))


@lru_cache(maxsize=65_536)
def members(mask: int) -> tuple[int, ...]:
    places = []
    while mask:
        places.append((mask & -mask).bit_length() - 1)
        mask &= mask - 1
    return tuple(places)


def union(masks: Iterable[int]) -> int:
    total = 0
    for mask in masks:
        total |= mask
    return total


def within(term: int, generators: Iterable[int]) -> bool:
    return any(not term & ~generator for generator in generators)


def maximal(masks: Iterable[int]) -> Generators:
    kept: list[int] = []
    for mask in sorted(set(masks), reverse=True):  # a set's number is above its subsets'
        if mask and not within(mask, kept):
            kept.append(mask)
    return tuple(reversed(kept))


def subsets(mask: int) -> Iterator[int]:
    subset = mask
    while subset:
        yield subset
        subset = (subset - 1) & mask
    yield 0


def edges_of(generators: Iterable[int]) -> list[tuple[int, int]]:
    return sorted({pair for generator in generators for pair in combinations(members(generator), 2)})


def neighbours_of(generators: Iterable[int]) -> dict[int, int]:
    """The interaction graph."""
    neighbours: dict[int, int] = {}
    for generator in generators:
        for place in members(generator):
            neighbours[place] = neighbours.get(place, 0) | (generator & ~(1 << place))
    return neighbours


def components(vertices: int, neighbours: dict[int, int]) -> Iterator[tuple[int, int]]:
    """Each connected part of these vertices, and the vertices outside them that it touches."""
    left = vertices
    while left:
        part, touched, fresh = 0, 0, left & -left
        while fresh:
            part |= fresh
            touched |= union(neighbours[place] for place in members(fresh))
            fresh = touched & left & ~part
        left &= ~part
        yield part, touched & ~vertices


def cliques(terms: Iterable[int]) -> Generators:
    """The generators of the graphical model with the same graph, by Bron and Kerbosch's search with a pivot."""
    neighbours = neighbours_of(terms)
    found, pending = [], [(0, mask_of(neighbours), 0)]
    while pending:
        clique, open_, closed = pending.pop()
        if not open_ | closed:
            found.append(clique)
        elif open_:
            for place in members(open_ & ~neighbours[(open_ | closed).bit_length() - 1]):
                pending.append((clique | 1 << place, open_ & neighbours[place], closed & neighbours[place]))
                open_, closed = open_ & ~(1 << place), closed | 1 << place
    return tuple(sorted(found))
