"""A loglinear model fitted to a table, and the test of one such model within another."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from medgraph.core.arrays import Ints
from medgraph.core.errors import MedgraphError, check_seed
from medgraph.core.seeds import generator
from medgraph.graphs.masks import Generators, edges_of, mask_of, maximal, members, within
from medgraph.loglinear.margins import Margins
from medgraph.loglinear.monte_carlo import monte_carlo_p
from medgraph.loglinear.solution import Solution, Unsolved, resolve_zeros
from medgraph.reading.frames import with_clean_names
from medgraph.study.roles import ColumnNames, as_list
from medgraph.study.table import Table, build_table

if TYPE_CHECKING:
    import networkx

LARGEST_LISTED_TABLE = 1_000_000
FEWEST_A_CELL = 5  # on average, for G² to be near chi-squared (Koehler and Larntz, 1980)


def named(generators: Iterable[int], names: Sequence[str]) -> list[list[str]]:
    return sorted(sorted(names[place] for place in members(generator)) for generator in generators)


def model_name(generators: Iterable[int], names: Sequence[str]) -> str:
    return "".join(f"[{','.join(term)}]" for term in named(generators, names))


def interaction_graph(generators: Iterable[int], names: Sequence[str]) -> networkx.Graph:
    import networkx

    graph: networkx.Graph = networkx.Graph()
    graph.add_nodes_from(names)
    graph.add_edges_from((names[one], names[other]) for one, other in edges_of(generators))
    return graph


def chi_squared_p(statistic: float, df: int) -> float:
    """With no degrees of freedom there is no evidence against the smaller model."""
    return float(special.chdtrc(float(df), max(statistic, 0))) if df > 0 else 1.0


class GoodnessOfFit(NamedTuple):
    p_value: float
    replicates: int | None  # of the simulation, where the table is too sparse for chi-squared


@dataclass(frozen=True, eq=False)
class FittedTable:
    """A Poisson GLM on the cell counts. AIC and BIC count nominal parameters; `df` is corrected for empty cells."""

    solution: Solution
    seed: int

    @property
    def table(self) -> Table:
        return self.solution.margins.table

    @property
    def generators(self) -> list[list[str]]:
        return named(self.solution.generators, self.table.names)

    @property
    def name(self) -> str:
        return model_name(self.solution.generators, self.table.names)

    @property
    def graph(self) -> networkx.Graph:
        return interaction_graph(self.solution.generators, self.table.names)

    @property
    def is_fitted(self) -> bool:
        return not isinstance(self.solution, Unsolved)

    @property
    def g2(self) -> float:
        return self.solution.g2

    @property
    def df(self) -> int:
        return self.solution.n_cells - self.solution.rank

    @property
    def nominal_df(self) -> int:
        return self.solution.margins.cells(self.solution.whole) - self.n_parameters

    @property
    def n_parameters(self) -> int:
        return self.solution.n_parameters

    @property
    def on_boundary(self) -> bool:
        return self.solution.on_boundary

    @property
    def log_likelihood(self) -> float:
        return self.solution.log_lik - self.table.n - float(special.gammaln(self.table.counts + 1).sum())

    @property
    def aic(self) -> float:
        return -2 * self.log_likelihood + 2 * self.n_parameters

    @property
    def bic(self) -> float:
        """With the number of observations, not of cells, as the sample size."""
        return -2 * self.log_likelihood + float(np.log(self.table.n)) * self.n_parameters

    @property
    def is_listable(self) -> bool:
        return self.is_fitted and self.solution.margins.cells(self.solution.whole) <= LARGEST_LISTED_TABLE

    @cached_property
    def is_sparse(self) -> bool:
        """Under five observations a cell, or over a fifth of the fitted counts below one."""
        if FEWEST_A_CELL * self.solution.n_cells > round(self.table.n):
            return True
        if not self.is_listable:
            return False
        fitted = self.fitted()["fitted"]
        return bool(np.mean(fitted[fitted > 0] < 1) > 0.2)

    @cached_property
    def goodness_of_fit(self) -> GoodnessOfFit:
        if self.df == 0 or not self.is_sparse:
            return GoodnessOfFit(self.p_chi_squared, None)
        return GoodnessOfFit(*monte_carlo_p(self.solution, generator(self.seed, "monte carlo")))

    @property
    def p_chi_squared(self) -> float:
        return chi_squared_p(self.g2, self.df)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        from medgraph.loglinear.coefficients import coefficient_table

        return coefficient_table(self.solution)

    def fitted(self) -> pd.DataFrame:
        """Observed and fitted counts with residuals, indexed by cell. A wide table lists only its occupied cells."""
        table = self.table
        codes: Ints = table.codes
        observed = table.counts
        if self.is_listable:
            codes = np.indices(table.shape).reshape(len(table.shape), -1)
            observed = self.solution.margins.of(self.solution.whole).ravel()
        fitted = self.solution.fitted_at(codes)
        excess = observed - fitted
        return pd.DataFrame(
            {
                "observed": observed.round().astype(np.int64),
                "fitted": fitted,
                "pearson_residual": np.divide(excess, np.sqrt(fitted), out=np.zeros_like(excess), where=fitted > 0),
                "deviance_residual": np.sign(excess) * np.sqrt(2 * np.maximum(special.kl_div(observed, fitted), 0)),
            },
            index=pd.MultiIndex(
                [list(variable.levels) for variable in table.variables], list(codes), names=table.names
            ),
        )

    def compare(self, larger: FittedTable) -> NestedTest:
        """The likelihood-ratio test of this model within a larger one of the same table."""
        if set(larger.table.names) != set(self.table.names):
            raise MedgraphError("compare takes another fit on the same variables. Give both models every main effect.")
        mine, g2 = self.solution, max(0.0, self.g2 - larger.g2)
        other = Solution(mine.margins, generator_masks(larger.generators, self.table.names), mine.zeros)
        if larger.table.n != self.table.n or not np.isclose(other.g2, larger.g2, atol=1e-6):
            raise MedgraphError("The two models were fitted to different data, so they cannot be compared.")
        if not all(within(term, other.generators) for term in mine.generators):
            raise MedgraphError(
                f"{self.name} is not nested in {larger.name}. Call compare on the smaller model, or use AIC."
            )
        df = other.rank_within(mine) - mine.rank
        return NestedTest(self, larger, g2, df, chi_squared_p(g2, df))


@dataclass(frozen=True, eq=False)
class NestedTest:
    smaller: FittedTable
    larger: FittedTable
    g2: float
    df: int
    p_value: float


def generator_masks(generators: Iterable[Iterable[str]], names: Sequence[str]) -> Generators:
    return maximal(mask_of(map(names.index, term)) for term in generators)


def fit_table(data: object, generators: object, given: Mapping[str, Any]) -> FittedTable:
    """The hierarchical model with these largest terms, on the table of the variables that they name."""
    check_seed(given["seed"])
    terms = as_list(generators)
    if not terms or not all(isinstance(term, list | tuple | set | frozenset) and term for term in terms):
        raise MedgraphError('generators is a list of lists of column names, such as [["a", "b"], ["c"]].')
    frame = with_clean_names(data)
    names = ColumnNames(frame.columns)
    terms = [names.require_all(term, "a generator") for term in terms]
    used = {name for term in terms for name in term}
    table = build_table(frame, [name for name in frame.columns if name in used], given["count"], given)
    solution = Solution(
        Margins(table), generator_masks(terms, table.names), resolve_zeros(table, given["structural_zeros"])
    )
    solution.pieces  # noqa: B018  (a model too large to fit is refused now, not when a figure is first read)
    return FittedTable(solution, given["seed"])
