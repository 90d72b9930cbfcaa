"""The exact maximum likelihood solution of one model, held piece by piece."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from medgraph.core import limits
from medgraph.core.arrays import Flags, Floats
from medgraph.core.errors import MedgraphError, nearest
from medgraph.graphs.masks import Generators, components, mask_of, members, neighbours_of, union, within
from medgraph.graphs.primes import Pieces, prime_pieces
from medgraph.loglinear.margins import Margins
from medgraph.loglinear.scoring import Scorer, proportional_fit
from medgraph.loglinear.support import count_cells, facial_set, rank_on
from medgraph.study.roles import ColumnNames, as_list
from medgraph.study.table import Table

# Cells that cannot occur: each fixes the levels of some variables, by place.
Zeros = tuple[Mapping[int, int], ...]


def resolve_zeros(table: Table, given: Any) -> Zeros:
    names, zeros = ColumnNames(table.names), []
    for pattern in [given] if isinstance(given, Mapping) else as_list(given):
        if not isinstance(pattern, Mapping) or len(pattern) < 2:
            raise MedgraphError(
                'A structural zero fixes two variables or more, such as {"sex": "male", "pregnant": "yes"}.'
            )
        for name in pattern:
            if names.find(name) is None:
                raise MedgraphError(
                    f"A structural zero names '{name}', which is not in the model. {nearest(name, table.names)}"
                )
        places = {table.names.index(names.require(name, "a structural zero")): level for name, level in pattern.items()}
        zero = {place: table.variables[place].code_of(level, "A structural zero") for place, level in places.items()}
        if np.all([table.codes[place] == code for place, code in zero.items()], axis=0).any():
            raise MedgraphError(
                f"{dict(pattern)} is declared impossible, but the data have it. Correct one or the other."
            )
        zeros.append(zero)
    return tuple(zeros)


@dataclass(frozen=True, eq=False)
class Piece:
    generators: Generators
    observed: Floats
    fitted: Floats
    possible: Flags
    support: Flags

    @property
    def mask(self) -> int:
        return union(self.generators)


class Solution:
    def __init__(self, margins: Margins, generators: Generators, zeros: Zeros = ()) -> None:
        self.margins, self.generators, self.zeros = margins, generators, zeros
        self.ties = tuple(sorted({mask_of(zero) for zero in zeros}))
        self.whole = union(generators)

    @cached_property
    def _cut(self) -> Pieces:
        return prime_pieces(self.generators, self.ties)

    @property
    def parts(self) -> tuple[Generators, ...]:
        return self._cut.pieces

    @property
    def separators(self) -> tuple[int, ...]:
        return self._cut.separators

    @cached_property
    def pieces(self) -> list[Piece]:
        return [self.piece(part) for part in self.parts]

    def piece(self, generators: Generators) -> Piece:
        mask = union(generators)
        observed = self.margins.of(mask)
        possible = np.ones(observed.shape, bool)
        for zero in self.zeros:
            if not mask_of(zero) & ~mask:
                possible[tuple(zero.get(place, slice(None)) for place in members(mask))] = False
        if len(generators) == 1:
            return Piece(generators, observed, observed, possible, observed > 0)
        support = facial_set(observed, generators, possible)
        return Piece(
            generators, observed, proportional_fit(observed, generators, support, 1e-18, 20_000), possible, support
        )

    @cached_property
    def log_lik(self) -> float:
        """The sum of n log(fitted count)."""
        total = -sum(map(self.margins.entropy, self.separators))
        for place, part in enumerate(self.parts):
            if len(part) == 1:
                total += self.margins.entropy(part[0])
            else:
                total += float(xlogy(self.pieces[place].observed, self.pieces[place].fitted).sum())
        return total

    @cached_property
    def n_parameters(self) -> int:
        return sum(map(Scorer(self.margins).size, self.parts)) - sum(map(self.margins.cells, self.separators))

    @property
    def g2(self) -> float:
        return max(0.0, 2 * (self.margins.entropy(self.whole) - self.log_lik))

    @cached_property
    def is_full(self) -> bool:
        """Whether every cell has a fitted count above zero."""
        return all(piece.support.all() for piece in self.pieces)

    def occupiable(self, mask: int = 0) -> NDArray[Any]:
        return count_cells([(piece.mask, piece.support) for piece in self.pieces], mask)

    @cached_property
    def n_cells(self) -> int:
        """With a fitted count above zero."""
        return self.margins.cells(self.whole) if self.is_full else round(float(self.occupiable()))

    @cached_property
    def on_boundary(self) -> bool:
        """Whether chance zeros, not declared ones, have sent a parameter to infinity."""
        if self.is_full or not self.zeros:
            return not self.is_full
        return self.n_cells < round(float(count_cells([(piece.mask, piece.possible) for piece in self.pieces])))

    def rank_within(self, smaller: Solution) -> int:
        """The parameters of this model that the cells of a nested model's fit can identify."""
        if smaller.is_full:
            return self.n_parameters
        if smaller is self and not self.zeros:
            supports = {piece.mask: piece.support for piece in self.pieces}
            supports |= {separator: self.margins.of(separator) > 0 for separator in self.separators}
        else:
            supports = {mask: smaller.occupiable(mask) > 0 for mask in {*map(union, self.parts), *self.separators}}
        return sum(rank_on(supports[union(part)], part) for part in self.parts) - sum(
            int(supports[separator].sum()) for separator in self.separators
        )

    @cached_property
    def rank(self) -> int:
        return self.rank_within(self)

    def fitted_at(self, codes: Sequence[NDArray[Any]] | NDArray[Any]) -> Floats:
        """The fitted counts of cells given as variables x cells."""
        log_count, alive = np.zeros(len(codes[0])), np.ones(len(codes[0]), bool)
        tables = [(1, piece.mask, piece.fitted) for piece in self.pieces]
        for sign, mask, table in [*tables, *((-1, mask, self.margins.of(mask)) for mask in self.separators)]:
            values = table[tuple(codes[place] for place in members(mask))]
            alive &= values > 0
            log_count += sign * np.log(np.where(values > 0, values, 1))
        return np.exp(log_count) * alive


class Unsolved(Solution):
    """A model with a piece too large to fit. It has generators, and refuses whatever needs the fit."""

    def __init__(self, margins: Margins, generators: Generators, piece: int) -> None:
        super().__init__(margins, generators)
        self.n_joined = piece.bit_count()

    @cached_property
    def _cut(self) -> Pieces:
        raise MedgraphError(
            f"This model joins {self.n_joined} variables in one piece whose table is too large to fit, so it has "
            "no G², AIC, fitted counts or coefficients. Read its graph and generators, or fit fewer variables with "
            "fit_loglinear."
        )


def oversize_piece(margins: Margins, generators: Generators, most_cells: int) -> int:
    """The variables of the largest prime piece that is too large to fit, or 0.

    Much quicker than `prime_pieces` on a tangled graph, as it cuts once at each generator and forgets small pieces.
    """
    neighbours, large = neighbours_of(generators), [union(generators)]
    for generator in generators:
        cut = [piece for piece in large if piece & generator]
        large = [piece for piece in large if not piece & generator] + [
            smaller
            for piece in cut
            for part, touched in components(piece & ~generator, neighbours)
            if margins.cells(smaller := part | touched & piece) > most_cells
        ]
    large = [piece for piece in large if not within(piece, generators)]
    large += [generator for generator in generators if margins.cells(generator) > limits.TABLE_CELLS]
    return max(large, key=int.bit_count, default=0)
