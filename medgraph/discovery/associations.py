"""The evidence for each edge of an undirected graph."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd
from scipy import special

from medgraph.core import limits
from medgraph.discovery.method import Edge
from medgraph.graphs.masks import Generators, edges_of, mask_of, maximal, union, within
from medgraph.graphs.primes import prime_pieces
from medgraph.loglinear.search.spaces import Space

LARGEST_REFIT = 65_536  # cells of a piece that needs iterative fitting


class EdgeTest(NamedTuple):
    """The likelihood-ratio test of leaving one edge out."""

    ratio: float  # twice the log likelihood ratio
    df: int
    inflation: float  # how much it overstates the evidence, from the design, imputation or unequal spread

    @property
    def statistic(self) -> float:
        return self.ratio / self.inflation

    @property
    def p_value(self) -> float:
        return float(special.chdtrc(self.df, self.statistic)) if self.df else math.nan


def edge_table(tests: Mapping[Edge, EdgeTest | None], n: int) -> pd.DataFrame:
    """The strongest evidence first. An edge with no test has empty cells.

    `strength` is Linfoot's informational correlation. For normal variables it is the partial correlation's size.
    """
    rows = []
    for edge, test in tests.items():
        if test is None:
            rows.append((*sorted(edge), math.nan, math.nan, math.nan, math.nan))
        else:
            rows.append((*sorted(edge), math.sqrt(-math.expm1(-test.ratio / n)), test.statistic, test.df, test.p_value))
    table = pd.DataFrame(rows, columns=["from", "to", "strength", "statistic", "df", "p_value"])
    table = table.astype(dict.fromkeys(table.columns[2:], float))
    return table.sort_values(
        ["p_value", "strength", "from", "to"], ascending=[True, False, True, True], ignore_index=True
    )


def loglinear_tests(space: Space, model: Generators, ties: list[int]) -> dict[Edge, EdgeTest | None]:
    """Each compares the model with itself less every term that holds both ends.

    Only the prime pieces that hold the edge differ. There is no test where they are too large to fit, or hold one of
    the `ties`, as structural zeros would then pass for an association.
    """
    names, scorer, pieces = space.table.names, space.scorer, prime_pieces(model).pieces

    def can_fit(generators: Generators) -> bool:
        return all(
            scorer.margins.cells(union(piece)) <= (LARGEST_REFIT if len(piece) > 1 else limits.TABLE_CELLS)
            for piece in prime_pieces(generators).pieces
        )

    def test_of(one: int, other: int) -> EdgeTest | None:
        edge = mask_of((one, other))
        larger = maximal(term for piece in pieces if within(edge, piece) for term in piece)
        smaller = maximal(
            term & ~(1 << end) if within(edge, [term]) else term for term in larger for end in (one, other)
        )
        if any((tie & union(larger)).bit_count() > 1 for tie in ties) or not (can_fit(larger) and can_fit(smaller)):
            return None
        (high, many), (low, few) = scorer(larger), scorer(smaller)
        return EdgeTest(max(0.0, 2 * (high - low)), many - few, float(space.inflation[one, other]))

    return {(names[one], names[other]): test_of(one, other) for one, other in edges_of(model)}
