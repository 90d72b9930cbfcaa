"""A hierarchical model cut at its complete separators, into pieces that can be fitted alone."""

from functools import lru_cache
from typing import NamedTuple

from medgraph.graphs.masks import Generators, components, maximal, neighbours_of, union


class Pieces(NamedTuple):
    """The likelihood is that of the pieces over that of the separators, which repeat as often as they cut."""

    pieces: tuple[Generators, ...]
    separators: tuple[int, ...]


@lru_cache(maxsize=32_768)
def prime_pieces(generators: Generators, ties: tuple[int, ...] = ()) -> Pieces:
    """A separator must lie within one generator. `ties` are sets that must stay together although they are no term."""
    neighbours = neighbours_of(generators + ties)
    pieces, separators, pending = [], [], [generators]
    while pending:
        piece = pending.pop()
        vertices = union(piece)
        middle = len(piece) // 2  # a cut near the middle keeps a long chain's work near n log n
        cuts = (
            (part, touched & vertices)
            for generator in piece[middle:] + piece[:middle]
            for part, touched in components(vertices & ~generator, neighbours)
            if part | (touched & vertices) != vertices
        )
        part, separator = next(cuts, (0, 0))
        if not part:
            pieces.append(piece)
            continue
        separators.append(separator)
        pending += [maximal(generator & side for generator in piece) for side in (part | separator, vertices & ~part)]
    return Pieces(tuple(pieces), tuple(separators))


def is_decomposable(generators: Generators) -> bool:
    return all(len(piece) == 1 for piece in prime_pieces(generators).pieces)
