"""`fit_loglinear`, and the comparison of two fits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from medgraph.core.arrays import Ints
from medgraph.core.errors import MedgraphError, check_seed
from medgraph.core.seeds import generator
from medgraph.graphs.masks import Generators, edges_of, mask_of, maximal, members, within
from medgraph.loglinear.margins import Margins
from medgraph.loglinear.monte_carlo import monte_carlo_p
from medgraph.loglinear.solution import Solution, resolve_zeros
from medgraph.reading import with_clean_names
from medgraph.results import Result, counted, p_text, records, table_text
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


def interaction_graph(generators: Iterable[int], names: Sequence[str]) -> "networkx.Graph":
    import networkx

    graph: networkx.Graph = networkx.Graph()
    graph.add_nodes_from(names)
    graph.add_edges_from((names[one], names[other]) for one, other in edges_of(generators))
    return graph


def chi_squared_p(statistic: float, df: int) -> float:
    """With no degrees of freedom there is no evidence against the smaller model."""
    return float(special.chdtrc(float(df), max(statistic, 0))) if df > 0 else 1.0


def g2_text(g2: float, df: int, p_value: float) -> str:
    if df == 0:
        return f"G² = {g2:.2f} on 0 df: untestable, as no degrees of freedom are left"
    return f"G² = {g2:.2f} on {df if df < 10**12 else format(float(df), '.3g')} df, {p_text(p_value)}"


@dataclass(frozen=True, eq=False, repr=False)
class LoglinearFit(Result):
    """A Poisson GLM on the cell counts. AIC and BIC count nominal parameters; `df` is corrected for empty cells."""

    solution: Solution
    seed: int = 1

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
    def graph(self) -> "networkx.Graph":
        return interaction_graph(self.solution.generators, self.table.names)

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
        return self.solution.margins.cells(self.solution.whole) <= LARGEST_LISTED_TABLE

    @cached_property
    def is_sparse(self) -> bool:
        """Under five observations a cell, or over a fifth of the fitted counts below one."""
        if FEWEST_A_CELL * self.solution.n_cells > round(self.table.n) or not self.is_listable:
            return FEWEST_A_CELL * self.solution.n_cells > round(self.table.n)
        fitted = self.fitted()["fitted"]
        return bool(np.mean(fitted[fitted > 0] < 1) > 0.2)

    @cached_property
    def _test(self) -> tuple[float, str]:
        if self.df == 0:
            return 1.0, "untestable"
        if not self.is_sparse:
            return self.p_chi_squared, "chi-squared"
        p_value, replicates = monte_carlo_p(self.solution, generator(self.seed, "monte carlo"))
        return p_value, f"Monte Carlo, {replicates:,} replicates"

    @property
    def p_value(self) -> float:
        """Of G²: from chi-squared, or by simulation if the table is sparse. `p_method` says which."""
        return self._test[0]

    @property
    def p_method(self) -> str:
        return self._test[1]

    @property
    def p_chi_squared(self) -> float:
        return chi_squared_p(self.g2, self.df)

    @cached_property
    def _coefficients(self) -> pd.DataFrame:
        from medgraph.loglinear.coefficients import coefficient_table

        return coefficient_table(self.solution)

    def tidy(self) -> pd.DataFrame:
        """The coefficients, against each variable's first level."""
        return self._coefficients.copy()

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

    def compare(self, larger: "LoglinearFit") -> "Comparison":
        """The likelihood-ratio test of this model within a larger one of the same table."""
        if not isinstance(larger, LoglinearFit) or set(larger.table.names) != set(self.table.names):
            raise MedgraphError("compare takes another fit on the same variables. Give both models every main effect.")
        mine = self.solution
        other = Solution(mine.margins, generator_masks(larger.generators, self.table.names), mine.zeros)
        if larger.table.n != self.table.n or not np.isclose(other.g2, larger.g2, atol=1e-6):
            raise MedgraphError("The two models were fitted to different data, so they cannot be compared.")
        if not all(within(term, other.generators) for term in mine.generators):
            raise MedgraphError(
                f"{self.name} is not nested in {larger.name}. Call compare on the smaller model, or use AIC."
            )
        g2, df = max(0.0, self.g2 - larger.g2), other.rank_within(mine) - mine.rank
        return Comparison(self, larger, g2, df, chi_squared_p(g2, df))

    def fit_lines(self, with_test: bool = True) -> list[str]:
        lines = [f"AIC = {self.aic:.2f}, BIC = {self.bic:.2f}, {counted(self.n_parameters, 'parameter')}."]
        if not with_test:
            return lines
        method = f" ({self.p_method}, as the table is sparse)" if self.df and self.is_sparse else ""
        lines.insert(0, f"{g2_text(self.g2, self.df, self.p_value)}{method}.")
        if self.on_boundary:
            lines.append(
                "The estimate lies on the boundary: empty cells make some fitted counts zero and some "
                "coefficients infinite."
            )
        if self.df != self.nominal_df and self.is_listable:
            lines.append(f"df is corrected for empty cells, from a nominal {self.nominal_df:,}.")
        return lines

    def summary(self) -> str:
        heading = f"Loglinear model {self.name}, on {counted(self.table.n, 'observation')}"
        return "\n".join([heading, *self.fit_lines(), *self.table.notes])

    def coefficient_text(self) -> str:
        rows = [
            (row.term, f"{row.estimate:.3f}", f"{row.std_error:.3f}", p_text(row.p_value))
            if row.estimable
            else (row.term, "not estimable", "", "")
            for row in self.tidy().itertuples()
        ]
        return table_text(pd.DataFrame(rows, columns=["term", "estimate", "SE", ""]))

    def statistics(self, with_test: bool = True) -> dict[str, Any]:
        names = ["generators", "aic", "bic", "n_parameters", "g2"]
        names += ["df", "nominal_df", "p_value", "p_method", "on_boundary"] * with_test
        return {name: getattr(self, name) for name in names} | {
            "observations": round(self.table.n),
            "notes": list(self.table.notes),
        }

    def to_dict(self) -> dict[str, Any]:
        return self.statistics() | {"coefficients": records(self.tidy())}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    smaller: LoglinearFit
    larger: LoglinearFit
    g2: float
    df: int
    p_value: float

    def tidy(self) -> pd.DataFrame:
        return pd.DataFrame([self.to_dict()])

    def summary(self) -> str:
        return f"{self.smaller.name} within {self.larger.name}\n{g2_text(self.g2, self.df, self.p_value)}."

    def to_dict(self) -> dict[str, Any]:
        return {
            "smaller": self.smaller.name,
            "larger": self.larger.name,
            "g2": self.g2,
            "df": self.df,
            "p_value": self.p_value,
        }


def generator_masks(generators: Iterable[Iterable[str]], names: Sequence[str]) -> Generators:
    return maximal(mask_of(map(names.index, term)) for term in generators)


def fit_loglinear(
    data: object,
    generators: Sequence[Sequence[str]],
    *,
    count: str | None = None,
    structural_zeros: Any = None,
    types: Any = None,
    levels: Any = None,
    missing_codes: Any = None,
    seed: int = 1,
) -> LoglinearFit:
    """Fit the hierarchical loglinear model with these largest terms, to the table of the variables that they name.

    `structural_zeros` lists cells that cannot occur, each a dictionary of levels by column.

    >>> fit_loglinear(data, [["SSC-W", "SSC-F"], ["SSC-W", "TIME"]], count="count").g2
    """
    check_seed(seed)
    terms = as_list(generators)
    if not terms or not all(isinstance(term, list | tuple | set | frozenset) and term for term in terms):
        raise MedgraphError('generators is a list of lists of column names, such as [["a", "b"], ["c"]].')
    frame = with_clean_names(data)
    names = ColumnNames(frame.columns)
    terms = [names.require_all(term, "a generator") for term in terms]
    used = {name for term in terms for name in term}
    settings = {"types": types, "levels": levels, "missing_codes": missing_codes}
    table = build_table(frame, [name for name in frame.columns if name in used], count, settings)
    solution = Solution(Margins(table), generator_masks(terms, table.names), resolve_zeros(table, structural_zeros))
    solution.pieces  # noqa: B018  (a model too large to fit is refused now, not when a figure is first read)
    return LoglinearFit(solution, seed)
