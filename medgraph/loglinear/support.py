"""Which cells a fit can occupy, and how many parameters those cells identify.

Where zeros put the maximum on the boundary, the fit lives on a face of the model (Fienberg and Rinaldo, 2012).
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medgraph.core import limits
from medgraph.core.arrays import Flags, Floats
from medgraph.graphs.masks import Generators, members, union
from medgraph.loglinear.scoring import terms_of

LARGEST_DESIGN = 100_000_000


def design_matrix(shape: tuple[int, ...], piece: Generators) -> tuple[Floats, list[tuple[int, tuple[int, ...]]]]:
    """Cells x parameters against each variable's first level, and each parameter's term and levels."""
    places = members(union(piece))
    columns = [
        (term, tuple(level + 1 for level in levels))
        for term in sorted(terms_of(piece), key=lambda term: (term.bit_count(), members(term)))
        for levels in np.ndindex(*(shape[places.index(place)] - 1 for place in members(term)))
    ]
    limits.check(
        math.prod(shape) * len(columns), LARGEST_DESIGN, "cells x parameters in one piece", "Use a smaller model."
    )
    matrix = np.zeros((len(columns), *shape))
    for row, (term, levels) in enumerate(columns):
        chosen = dict(zip(members(term), levels, strict=True))
        matrix[(row, *(chosen.get(place, slice(None)) for place in places))] = 1
    return matrix.reshape(len(columns), -1).T, columns


def rank_on(support: Flags, piece: Generators) -> int:
    if len(piece) == 1 and union(piece).bit_count() == support.ndim:
        return int(support.sum())
    rows = design_matrix(support.shape, piece)[0][support.ravel()]
    return int(np.linalg.matrix_rank(rows.T @ rows, hermitian=True))


def facial_set(observed: Floats, piece: Generators, possible: Flags) -> Flags:
    """The cells whose fitted count is above zero."""
    places, support = members(union(piece)), possible.copy()
    for term in piece:
        summed = tuple(axis for axis, place in enumerate(places) if not term >> place & 1)
        support &= observed.sum(axis=summed, keepdims=True) > 0
    doubtful = (support & (observed == 0)).ravel()
    if not doubtful.any() or rank_on(observed > 0, piece) == rank_on(support, piece):
        return support
    from scipy import optimize, sparse

    # A direction that leaves the occupied cells alone and lowers some empty ones takes those off the face.
    matrix = sparse.csr_array(design_matrix(observed.shape, piece)[0])
    n_doubtful, occupied = int(doubtful.sum()), matrix[np.flatnonzero(observed)]
    solution = optimize.linprog(
        np.append(np.zeros(matrix.shape[1]), -np.ones(n_doubtful)),
        A_ub=sparse.hstack([matrix[np.flatnonzero(doubtful)], sparse.eye_array(n_doubtful)]),
        b_ub=np.zeros(n_doubtful),
        A_eq=sparse.hstack([occupied, sparse.csr_array((occupied.shape[0], n_doubtful))]),
        b_eq=np.zeros(occupied.shape[0]),
        bounds=[(None, None)] * matrix.shape[1] + [(0, 1)] * n_doubtful,
    )
    support.flat[np.flatnonzero(doubtful)] = solution.x[-n_doubtful:] < 0.5
    return support


def count_cells(factors: Sequence[tuple[int, Flags]], keep: int = 0) -> NDArray[Any]:
    """How many cells of the whole table every factor allows, by cell of the margin `keep`.

    Eliminates a variable at a time.
    """
    pending = [(mask, allowed.astype(float)) for mask, allowed in factors]

    def product(parts: Sequence[tuple[int, Floats]], result: int) -> Floats:
        places = members(union(mask for mask, _ in parts))
        total = np.ones(())
        for mask, values in parts:
            total = total * np.expand_dims(
                values, tuple(axis for axis, place in enumerate(places) if not mask >> place & 1)
            )
        return total.sum(axis=tuple(axis for axis, place in enumerate(places) if not result >> place & 1))

    while left := union(mask for mask, _ in pending) & ~keep:
        reach: dict[int, int] = {}
        for mask, _ in pending:
            for place in members(mask & left):
                reach[place] = reach.get(place, 0) | mask
        place = min(reach, key=lambda place: reach[place].bit_count())
        result = reach[place] & ~(1 << place)
        touching = [factor for factor in pending if factor[0] >> place & 1]
        pending = [factor for factor in pending if not factor[0] >> place & 1] + [(result, product(touching, result))]
    return product(pending, keep)
