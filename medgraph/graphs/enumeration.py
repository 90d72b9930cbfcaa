"""Every model of a space on a few variables. Each has all the main effects."""

from functools import cache
from itertools import combinations

from medgraph.graphs.masks import Generators, cliques, mask_of, maximal, members, subsets


@cache
def hierarchical_models(n_variables: int) -> list[Generators]:
    """Each term, smallest first, is added to every model that has all its subterms."""
    models = [frozenset(1 << place for place in range(n_variables))]
    for size in range(2, n_variables + 1):
        for places in combinations(range(n_variables), size):
            term = mask_of(places)
            below = {term & ~(1 << place) for place in places}
            models += [model | {term} for model in models if below <= model]
    return sorted(maximal(model) for model in models)


@cache
def graphical_models(n_variables: int) -> list[Generators]:
    singles = [1 << place for place in range(n_variables)]
    edges = [one | other for one, other in combinations(singles, 2)]
    return sorted(cliques(singles + [edges[place] for place in members(chosen)]) for chosen in range(2 ** len(edges)))


@cache
def decomposable_models(n_variables: int) -> list[Generators]:
    return sorted(_chordal(2**n_variables - 1))


@cache
def _chordal(vertices: int) -> set[Generators]:
    """Every chordal graph has a vertex whose neighbours are complete, and is chordal without it."""
    if vertices.bit_count() == 1:
        return {(vertices,)}
    return {
        tuple(sorted([*(clique for clique in smaller if clique != complete), complete | 1 << place]))
        for place in members(vertices)
        for smaller in _chordal(vertices & ~(1 << place))
        for complete in {subset for clique in smaller for subset in subsets(clique)}
    }
