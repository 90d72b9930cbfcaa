"""The weak decompositions of a whole graph, by its complete minimal separators.

A set is a minimal separator when at least two of the parts that it leaves are each joined to all of its members. Those
that are complete cut the graph into its prime pieces (Leimer, 1993).
"""

from collections.abc import Iterable, Sequence
from itertools import islice

from medgraph.graphs.decomposition import MOST_DECOMPOSITIONS, Decomposition
from medgraph.graphs.masks import cliques, components, mask_of, members, neighbours_of


def weak_decompositions(
    names: Sequence[str], edges: Iterable[Sequence[str]], most: int = MOST_DECOMPOSITIONS
) -> tuple[Decomposition, ...]:
    """Of the graph on `names`; edges to other variables are left out.

    B is a complete minimal separator, A is one part that is joined to all of B, and C is the rest. The smallest B comes
    first, but an empty one last, since each isolated variable gives such a decomposition.
    """
    names = sorted(names)
    places = {name: place for place, name in enumerate(names)}
    terms = [1 << place for place in places.values()]
    terms += [mask_of(places[end] for end in edge) for edge in edges if all(end in places for end in edge)]
    vertices, neighbours = mask_of(places.values()), neighbours_of(terms)
    # A clique that holds a separator meets at most one of its parts, so another is a part that the clique leaves.
    complete = {touched for clique in cliques(terms) for _, touched in components(vertices & ~clique, neighbours)}

    def named(mask: int) -> frozenset[str]:
        return frozenset(names[place] for place in members(mask))

    def cut_by(separator: int) -> list[Decomposition]:
        rest = vertices & ~separator
        parts = sorted((part for part, touched in components(rest, neighbours) if touched == separator), key=_by_size)
        if len(parts) < 2:
            return []
        if parts[0] | parts[1] == rest:  # the second would only swap A and C
            parts = parts[:1]
        return [Decomposition(named(part), named(separator), named(rest & ~part)) for part in parts[:most]]

    in_order = sorted(complete, key=lambda separator: (not separator, _by_size(separator)))
    return tuple(islice((each for separator in in_order for each in cut_by(separator)), most))


def _by_size(mask: int) -> tuple[int, tuple[int, ...]]:
    return mask.bit_count(), members(mask)
