"""Coefficients from statsmodels' Poisson GLM, fitted to each piece.

The log of a fitted count is the pieces' less the separators', and the inverse information adds up the same way
(Lauritzen, 1996, section 4.3), so no model needs its whole table.
"""

import warnings
from collections import defaultdict

import numpy as np
import pandas as pd
from scipy import linalg, special

from medgraph.graphs.masks import members
from medgraph.loglinear.solution import Piece, Solution
from medgraph.loglinear.support import design_matrix


def coefficient_table(solution: Solution) -> pd.DataFrame:
    """Against each variable's first level. A coefficient that zeros leave infinite or undefined is not estimable."""
    totals: dict[tuple[int, tuple[int, ...]], np.ndarray] = defaultdict(lambda: np.zeros(2))
    separators = [solution.piece((separator,)) for separator in solution.separators]
    for sign, pieces in ((1, solution.pieces), (-1, separators)):
        for piece in pieces:
            for column, values in _fit(piece):
                totals[column] += sign * values
    variables = solution.margins.table.variables
    columns = sorted(totals, key=lambda column: (column[0].bit_count(), members(column[0]), column[1]))
    labels = [
        ":".join(
            f"{variables[place].name}[{variables[place].levels[level]}]"
            for place, level in zip(members(term), levels, strict=True)
        )
        for term, levels in columns
    ]
    estimate, variance = np.array([totals[column] for column in columns]).T
    error = np.sqrt(variance)
    margin = special.ndtri(0.975) * error
    return pd.DataFrame({
        "term": [label or "Intercept" for label in labels], "estimate": estimate, "std_error": error,
        "lower": estimate - margin, "upper": estimate + margin,
        "p_value": 2 * special.ndtr(-np.abs(estimate / error)), "estimable": ~np.isnan(estimate),
    })  # fmt: skip


def _fit(piece: Piece) -> list[tuple[tuple[int, tuple[int, ...]], np.ndarray]]:
    """Each parameter, with its estimate and variance."""
    from statsmodels.genmod.families import Poisson
    from statsmodels.genmod.generalized_linear_model import GLM

    matrix, columns = design_matrix(piece.observed.shape, piece.generators)
    matrix, counts, fitted = matrix[piece.support.ravel()], piece.observed[piece.support], piece.fitted[piece.support]
    basis = linalg.orth(matrix.T @ matrix, rcond=1e-11)
    estimable = np.square(basis).sum(axis=1) > 1 - 1e-8
    start = np.linalg.lstsq(matrix @ basis, np.log(np.atleast_1d(fitted)))[0]
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # a saturated piece fits perfectly, which statsmodels takes for separation
        glm = GLM(np.atleast_1d(counts), matrix @ basis, family=Poisson()).fit(start_params=start, scale=1.0)
    values = np.column_stack([basis @ glm.params, np.einsum("ij,ij->i", basis @ glm.cov_params(), basis)])
    return list(zip(columns, np.where(estimable[:, None], values, np.nan), strict=True))
