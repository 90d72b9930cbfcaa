"""The sandwich correction: a posterior's draws, stretched to the variance that the scores show.

That variance allows for unequal spread, weights, strata and clusters. Each unit's score is corrected for its leverage
(HC2 for rows, CR2 for clusters), and the draws get t tails with the degrees of freedom of Bell and McCaffrey (2002).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import block_diag

from medgraph.core.arrays import Floats, Ints, group_sums, matrix_power
from medgraph.posterior.laplace import Approximation
from medgraph.posterior.priors import NormalPrior
from medgraph.regression.model import Model
from medgraph.study.sampling_variance import design_freedom, unit_counts, within_strata
from medgraph.study.study import Study

LEAST_INFORMATION = 0.25  # where the rows supply less than this share of the precision, the rest counts as the prior's
LEAST_VARIANCE = 0.02  # as a share of the model's own
MOST_LEVERAGE = 0.99
MOST_CORRECTED_CLUSTERS = 300  # with more, a cluster's leverage is too small to need more than its rows'
FEWEST_FOR_KURTOSIS = 50  # units
ENOUGH_FREEDOM = 200  # beyond this a t distribution is as good as normal
TAIL_POINTS = 200  # quantiles of the chi-squared distribution


class Units(NamedTuple):
    """One model's independent units, rows or clusters, in coordinates where its posterior is a standard normal."""

    scores: Floats  # parameters x units, corrected for leverage
    by_row: Floats  # the variance of the score if rows were independent and weights were counts, with the prior's part
    prior: Floats
    contrasts: Floats  # the coefficients that the effects rest on x parameters
    freedom: Floats  # of each contrast


def joint_normal(normals: Sequence[Approximation]) -> Approximation:
    return Approximation(
        np.concatenate([normal.mode for normal in normals]), block_diag(*(normal.root for normal in normals))
    )


def stretched(
    models: Sequence[Model],
    priors: Sequence[NormalPrior],
    normals: Sequence[Approximation],
    free: Floats,
    study: Study,
    rng: np.random.Generator,
) -> Floats:
    """The draws of all the models together, since one participant's scores in them are related."""
    units = [_units(*parts, study) for parts in zip(models, priors, normals, strict=True)]
    scores = np.vstack([own.scores for own in units])
    counts = unit_counts(study)
    scores = within_strata(scores - (scores @ counts / counts.sum())[:, None], study)
    references, top_ups = zip(*(_reference(*pair, study) for pair in zip(models, units, strict=True)), strict=True)
    variance = (scores * counts) @ scores.T + block_diag(*(own.prior for own in units)) + block_diag(*top_ups)
    whiten = matrix_power(block_diag(*references), -0.5)
    stretch = matrix_power(whiten @ variance @ whiten, 0.5, LEAST_VARIANCE)

    root, center = joint_normal(normals).root, free.mean(axis=0)
    standard = (free - center) @ np.linalg.inv(root).T
    contrasts = block_diag(*(own.contrasts for own in units)) @ stretch
    standard = _with_tails(standard, contrasts, np.concatenate([own.freedom for own in units]), rng)
    return center + standard @ (root @ stretch).T


def _with_tails(standard: Floats, contrasts: Floats, freedom: Floats, rng: np.random.Generator) -> Floats:
    """The variance is itself estimated, which gives each contrast t tails.

    The one with the fewest degrees of freedom goes first, and each later one changes only what is new in it.
    """
    order = np.argsort(freedom)[: np.sum(freedom < ENOUGH_FREEDOM)]
    if not len(order):
        return standard
    directions, freedom = np.linalg.qr(contrasts[order].T)[0], freedom[order]
    grid = (np.arange(TAIL_POINTS)[:, None] + 0.5) / TAIL_POINTS
    tails = np.sqrt(freedom / (2 * special.gammaincinv(freedom / 2, grid)))[
        rng.integers(TAIL_POINTS, size=len(standard))
    ]
    return standard + (tails - 1) * (standard @ directions) @ directions.T


def _reference(model: Model, units: Units, study: Study) -> tuple[Floats, Floats]:
    """The variance of the score that leaves the draws as they are, and what is added to both it and the one found.

    Where the mean fixes the variance, as for a risk, only clustering is allowed for: with few events the scores
    understate the variance. A count's may rise above its model's, but not fall. With sampling weights, so may
    any: the draws get the whole sandwich, and more where few events leave the scores too small.
    """
    identity = np.eye(len(units.by_row))
    if model.family.variance == "free":
        return identity, 0 * identity
    floored = matrix_power(units.by_row, 1, LEAST_INFORMATION)
    capped = floored - matrix_power(floored - identity, 1)
    may_rise = model.family.variance == "at least" or study.sampling_weights is not None
    return capped if may_rise else floored, floored - units.by_row


def _units(model: Model, prior: NormalPrior, normal: Approximation, study: Study) -> Units:
    from medgraph.regression.derivatives import model_rows  # the linear form without clusters needs no numba

    rows, root = model_rows(model, normal.mode, study), normal.root
    each = study.weights / study.counts
    scores = root.T @ rows.scores * each
    factors = np.tensordot(root.T, rows.factors, 1) * np.sqrt(each)
    prior_part = (prior.rows @ root).T @ (prior.rows @ root)
    sampling = np.ones(study.n_rows) if study.sampling_weights is None else study.sampling_weights
    by_row = (scores * (study.counts / sampling)) @ scores.T + prior_part

    causes = {study.roles.treatment, *study.roles.candidates}
    terms = [term for term in model.terms if causes & set(term.variables)]
    equations = model.family.n_equations
    contrasts = root[(model.places_of(terms)[:, None] * equations + np.arange(equations)).ravel()]
    if study.cluster is not None and study.n_participants <= MOST_CORRECTED_CLUSTERS:
        totals = group_sums(scores * study.counts, study.cluster, study.n_participants)
        weighting = np.bincount(study.cluster, study.weights * sampling) / np.bincount(study.cluster, study.weights)
        scores, freedom = _by_cluster(totals, factors * np.sqrt(study.counts), study.cluster, weighting, contrasts)
    else:
        scores, freedom = _by_row(scores, factors, study.counts, sampling, contrasts)
        if study.cluster is not None:
            scores = group_sums(scores * study.counts, study.cluster, study.n_participants)
    if study.n_participants >= FEWEST_FOR_KURTOSIS:
        freedom = np.minimum(freedom, _satterthwaite(np.square(contrasts @ scores), unit_counts(study)))
    freedom = freedom * (design_freedom(study) / (study.n_participants - 1))
    # A rare level's coefficient counts for little in any effect, so it is spared the tails that have no variance.
    least = [1 if term.variables == (study.roles.treatment,) else 3 for term in terms for _ in term.labels]
    return Units(scores, by_row, prior_part, contrasts, np.maximum(freedom, np.repeat(least, equations)))


def _by_row(
    scores: Floats, factors: Floats, counts: Floats, sampling: Floats, contrasts: Floats
) -> tuple[Floats, Floats]:
    """HC2. The degrees of freedom leave out the small correlation between residuals."""
    kept = 1 - np.minimum(np.einsum("pen,pen->n", factors, factors), MOST_LEVERAGE)
    parts = np.square(np.tensordot(contrasts, factors, 1)).sum(axis=1) * sampling
    return scores / np.sqrt(kept), np.square(parts @ counts) / np.maximum(np.square(parts) @ counts, 1e-300)


def _by_cluster(
    totals: Floats, factors: Floats, cluster: Ints, weighting: Floats, contrasts: Floats
) -> tuple[Floats, Floats]:
    """CR2: with H a cluster's share of the information, its score is multiplied by (I - H) to the power -1/2.

    `weighting` is how far sampling weights put the variance of each cluster's score above its information.
    """
    scores = np.empty_like(totals)
    pulls = np.empty((len(contrasts), totals.shape[1], len(totals)))
    own = np.empty(pulls.shape[:2])
    for number in range(totals.shape[1]):
        axes, roots, _ = np.linalg.svd(factors[..., cluster == number].reshape(len(totals), -1), full_matrices=False)
        leverage = np.minimum(np.square(roots), MOST_LEVERAGE)
        gain = 1 / np.sqrt(1 - leverage)
        scores[:, number] = totals[:, number] + axes @ ((gain - 1) * (totals[:, number] @ axes))
        along = contrasts @ axes * gain
        own[:, number], pulls[:, number] = np.square(along) @ leverage, (along * leverage) @ axes.T
    # The covariance, if the model holds, of the clusters' parts in each contrast's estimated variance.
    covariance = own[..., None] * np.eye(own.shape[1]) - pulls @ pulls.swapaxes(1, 2)
    covariance *= np.sqrt(np.outer(weighting, weighting))
    squares = np.maximum(np.square(covariance).sum(axis=(1, 2)), 1e-300)
    return scores, np.square(np.trace(covariance, axis1=1, axis2=2)) / squares


def _satterthwaite(squares: Floats, counts: Floats) -> Floats:
    """From how much the units' squared scores vary, which is far more under heavy tails than a normal model says."""
    total = squares @ counts
    return 2 * np.square(total) / np.maximum(np.square(squares - total[:, None] / counts.sum()) @ counts, 1e-300)
