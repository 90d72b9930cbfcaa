"""The rows of a regression as the Stan program takes them, and two ways to the same likelihood with less work."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from medgraph.core.arrays import Floats
from medgraph.families.family import Observed, Response
from medgraph.families.normal import Normal
from medgraph.families.transformation import Transformation
from medgraph.regression.model import Model
from medgraph.regression.terms.factor import Factor
from medgraph.study.study import Study

FEWEST_LOOKED_UP = 12  # indicators; fewer are as quick to multiply


class Block(NamedTuple):
    """The rows of one stratum."""

    design: Floats  # columns x rows
    weights: Floats
    observed: Observed


def blocks_of(model: Model, study: Study) -> list[Block]:
    """A missing response borrows a real one, and `seen` takes it out again."""
    values, exposure = Response.of(study, model.name)
    response, design = Response(np.where(np.isnan(values), np.nanmin(values), values), exposure), model.design(study)
    return [
        Block(design[:, rows], study.weights[rows], model.family.observed(response.rows(rows)))
        for rows in model.strata(study)
    ]


def looked_up_factor(model: Model) -> Factor | None:
    """The factor with the most levels, if finding each row's coefficient is quicker than multiplying by indicators."""
    factors = [term for term in model.terms if isinstance(term, Factor) and term.first == 1]
    widest = max(factors, key=lambda factor: len(factor.center), default=None)
    return widest if widest and len(widest.center) >= FEWEST_LOOKED_UP else None


def is_quadratic(model: Model) -> bool:
    """Whether the log likelihood of the unmarked rows at each level is quadratic in their predictors and `y`."""
    return isinstance(model.family, Normal | Transformation)


def condensed(block: Block) -> Block:
    """For a quadratic log likelihood, the weight, mean and covariance of the rows are sufficient statistics.

    So at each level a few made-up rows that have the same ones can stand in for all. Marked rows stay, and come first.
    """
    y, level, exposure, constants, marked = block.observed
    table = np.vstack([block.design, y]).T
    unmarked = np.delete(np.arange(len(y)), marked)
    tables, weights, levels = [table[marked]], [block.weights[marked]], [level[marked]]
    for own in np.unique(level[unmarked]):
        rows = unmarked[level[unmarked] == own]
        made_up, shares = _with_same_moments(table[rows], block.weights[rows])
        tables.append(made_up)
        weights.append(shares)
        levels.append(np.full(len(shares), own))
    table = np.vstack(tables)
    exposure = np.append(exposure[marked], np.ones(len(table) - len(marked)))
    observed = Observed(table[:, -1], np.concatenate(levels), exposure, constants, np.arange(len(marked)))
    return Block(table[:, :-1].T, np.concatenate(weights), observed)


def _with_same_moments(table: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """At most one row more than there are columns, and their weights."""
    size, total = table.shape[1] + 1, weights.sum()
    if len(table) <= size or total == 0:
        return table, weights
    mean = weights @ table / total
    root = np.linalg.qr((table - mean) * np.sqrt(weights / total)[:, None], "r")
    # Helmert's contrasts are orthonormal and sum to zero, so they keep the cross-products and add nothing to the mean.
    return mean + np.sqrt(size) * helmert(size).T @ root, np.full(size, total / size)
