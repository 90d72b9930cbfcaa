"""Takes the noise out of simulated means, by pooling what all the draws show.

A world's mean is a smooth function of the parameters, and nearly a quadratic one, but its noise is fresh at each draw.
So the means are regressed on the parameters. What the regression leaves is kept as far as two independent runs agree
on it. All the worlds of a measure get the same linear map, so effects that add up still do.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from medgraph.core.arrays import Floats
from medgraph.families.family import Measure
from medgraph.families.links import logit

CURVED_DIRECTIONS = 14  # of those that move the effects most, whose squares and products join the regression
DRAWS_A_CURVE = 40  # at least, for each such square or product
COLLINEAR = 1e-9  # as a share of the largest variance
LEAST_MEAN = 1e-300


def regressors(parameters: Floats, effects: Floats) -> Floats:
    """Orthonormal rows that span the parameters and the main curves in them. Both arguments have a column a draw."""
    lines = _orthonormal(_standardised(parameters))
    slopes = _standardised(effects) @ lines.T
    most = int((np.sqrt(1 + 8 * lines.shape[1] / DRAWS_A_CURVE) - 1) / 2 + 0.5)
    _, sizes, directions = np.linalg.svd(slopes, full_matrices=False)
    # Effects that add up leave directions of no size, which rounding error alone would choose.
    main = directions[sizes**2 > COLLINEAR * sizes.max(initial=0) ** 2][: min(CURVED_DIRECTIONS, most)] @ lines
    first, second = np.triu_indices(len(main))
    curves = _standardised(main[first] * main[second])
    return np.vstack([lines, _orthonormal(curves - curves @ lines.T @ lines)])


def smoothed(one: Floats, other: Floats, basis: Floats) -> Floats:
    """The mean of two runs, each worlds x measures x draws, less its noise."""
    means, noise = (one + other) / 2, (one - other) / 2
    left, noise = _residuals(means, basis), _residuals(noise, basis)
    for place in range(means.shape[1]):
        means[:, place] -= _noise_in(left[:, place], noise[:, place], len(basis))
    return means


def _noise_in(left: Floats, noise: Floats, n_regressors: int) -> Floats:
    """What to take from residuals, so that each combination of the worlds keeps the variance that is not noise."""
    whitening = _whitening(left, floor=1e-24 * left.shape[1])
    white = whitening @ noise
    noise_shares, directions = np.linalg.eigh(white @ white.T)
    # Among many directions of pure noise, chance puts the least share about this far below one.
    by_chance = np.exp(-2 * np.sqrt(2 * len(whitening) / (left.shape[1] - n_regressors)))
    kept = np.sqrt(np.clip(1 - noise_shares / by_chance, 0, 1))
    series = directions.T @ whitening @ left
    return (left @ series.T * (1 - kept)) @ series


def _residuals(values: Floats, basis: Floats) -> Floats:
    rows = values.reshape(-1, values.shape[-1])
    rows = rows - rows.mean(axis=1, keepdims=True)
    return (rows - rows @ basis.T @ basis).reshape(values.shape)


def _standardised(rows: Floats) -> Floats:
    """Without the rows that are constant, up to rounding."""
    spread = rows.std(axis=1)
    varies = spread > 1e-12 * np.abs(rows).max(axis=1)
    return (rows[varies] - rows[varies].mean(axis=1, keepdims=True)) / spread[varies, None]


def _whitening(rows: Floats, floor: float = 0.0) -> Floats:
    variances, axes = np.linalg.eigh(rows @ rows.T)
    kept = variances > max(floor, COLLINEAR * variances.max(initial=0))
    return (axes[:, kept] / np.sqrt(variances[kept])).T


def _orthonormal(rows: Floats) -> Floats:
    return _whitening(rows) @ rows


def to_link_scale(means: Floats, measures: Sequence[Measure]) -> Floats:
    """Risks as log odds and rates as logs, which are more nearly linear in the parameters and have no bounds."""
    linked = means.copy()
    for place, measure in enumerate(measures):
        if "odds_ratio" in measure.scales:
            linked[:, place] = logit(np.clip(means[:, place], LEAST_MEAN, 1 - 1e-16))
        elif "rate_ratio" in measure.scales:
            linked[:, place] = np.log(np.maximum(means[:, place], LEAST_MEAN))
    return linked


def from_link_scale(linked: Floats, measures: Sequence[Measure]) -> Floats:
    means = linked.copy()
    for place, measure in enumerate(measures):
        if "odds_ratio" in measure.scales:
            means[:, place] = special.expit(linked[:, place])
        elif "rate_ratio" in measure.scales:
            means[:, place] = np.exp(linked[:, place])
    return means
