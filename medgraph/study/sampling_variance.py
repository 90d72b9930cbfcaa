"""The variance of a weighted sum, from its independent units within strata.

The units are clusters, or else participants, or else observations, and are taken as drawn with replacement. Every
variance that allows for the design comes from here.
"""

import numpy as np

from medgraph.core.arrays import Floats, Ints, group_sums
from medgraph.study.study import Study

TYPICAL_P = 0.01  # about where BIC admits a link


def sum_variances(by_row: Floats, study: Study) -> Floats:
    """Of each element of `by_row @ study.weights`. `by_row` is quantities x rows, and each sum is about zero."""
    return np.square(variance_factors(by_row, study)).sum(axis=1)


def variance_factors(by_row: Floats, study: Study) -> Floats:
    """Quantities x units: F such that F F' is the covariance matrix of those sums."""
    return within_strata(unit_totals(by_row, study), study) * np.sqrt(unit_counts(study))


def unit_counts(study: Study) -> Floats:
    """How many equal units each column of `unit_totals` stands for."""
    return study.counts if study.cluster is None else np.ones(study.n_participants)


def unit_totals(by_row: Floats, study: Study) -> Floats:
    """What one unit adds to the weighted sums."""
    if study.cluster is None:
        return by_row * (study.weights / study.counts)
    return group_sums(by_row * study.weights, study.cluster, study.n_participants)


def within_strata(totals: Floats, study: Study) -> Floats:
    """The units' totals about their strata's means, scaled for the degrees of freedom that those means take.

    A stratum's N sampled units give N / (N - 1) times their sum of squares, in which a unit with no row left has a
    total of zero. A stratum of one unit is measured from zero, the mean of all, which overstates its variance. The
    one degree of freedom of that overall mean is the caller's to allow for, as it is without strata.
    """
    if study.stratum is None or study.stratum_sizes is None:
        return totals
    stratum, counts, sampled = _unit_strata(study, study.stratum), unit_counts(study), study.stratum_sizes
    present = np.bincount(stratum, counts, len(sampled))
    means = group_sums(totals * counts, stratum, len(sampled)) / np.maximum(present, 1e-300)
    # Taking off this share of the mean of those present gives the sum of squares of all N.
    share = (1 - np.sqrt(np.maximum(1 - present / np.maximum(sampled, 1), 0))) * (sampled > 1)
    scale = np.where(sampled > 1, sampled / np.maximum(sampled - 1, 1) * (1 - 1 / sampled.sum()), 1)
    return (totals - (share * means)[:, stratum]) * np.sqrt(scale)[stratum]


def design_freedom(study: Study) -> int:
    """Units less strata. A stratum that has one unit here keeps its degree of freedom, as no mean is taken off it."""
    if study.stratum is None:
        return study.n_participants - 1
    present = np.bincount(_unit_strata(study, study.stratum), unit_counts(study))
    return study.n_participants - max(1, int(np.sum(present > 1)))


def cautious_effects(effects: Floats, study: Study) -> Floats:
    """Estimated design effects, raised so that a statistic divided by one can be read as chi-squared.

    A few heavy rows pull a fit towards themselves and so hide their variance, hence the floor at Kish's design effect.
    Few clusters give the statistic the tails of t, and not of the normal.
    """
    from scipy import special  # inspect does without it

    if study.sampling_weights is not None:
        effects = np.maximum(effects, 1 / study.kish_share)
    if not study.has_clusters:
        return effects
    tails = special.stdtrit(max(design_freedom(study) - 1, 1), TYPICAL_P / 2) / special.ndtri(TYPICAL_P / 2)
    return effects * tails**2 * study.n_participants / (study.n_participants - 2)


def _unit_strata(study: Study, stratum: Ints) -> Ints:
    if study.cluster is None:
        return stratum
    of_unit = np.empty(study.n_participants, np.intp)
    of_unit[study.cluster] = stratum
    return of_unit
