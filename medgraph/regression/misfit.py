"""How far a fitted model's distribution is from the data's, as z-scores."""

from typing import NamedTuple

import numpy as np
from scipy import special

from medgraph.core.arrays import Floats
from medgraph.families.family import Family
from medgraph.families.normal import Normal
from medgraph.regression.design import study_design
from medgraph.regression.selection import fit_terms
from medgraph.regression.terms.term import Term
from medgraph.study.study import Study


class Misfit(NamedTuple):
    shape: float  # the residuals' skewness or kurtosis, whichever is further from a normal's
    heaps: float  # the share of the rows at either end, or for a count up to its median too
    explained: float = 0.0  # the share of the variance within arms that the predictors account for


def misfit(study: Study, family: Family, terms: tuple[Term, ...]) -> Misfit:
    """Of a normal or a negative binomial model."""
    fit, values = fit_terms(study, family, terms), study.values(family.variable.name)
    mean = family.expected(fit.coefficients.T @ study_design(terms, study, intercept=True), fit.aux)[0]
    shares, n = study.weights / study.weights.sum(), study.effective_people

    def excess(happened: Floats, chances: Floats) -> float:
        """A difference of one or two rows never counts."""
        return float(n * shares @ (happened - chances) / np.sqrt(1 + n * shares @ (chances * (1 - chances))))

    if not isinstance(family, Normal):
        shape = np.exp(fit.aux[0])
        limits = {values.min(), np.floor(np.median(values)), values.max() - 1}
        below = {limit: special.betainc(shape, limit + 1, shape / (shape + mean)) for limit in limits}
        return Misfit(0.0, max(abs(excess(values <= limit, chances)) for limit, chances in below.items()))
    # Each arm may get its own spread, as may each subgroup within it, so that is no misfit.
    arms, distinct = study.arms(), np.unique(values)
    if (
        (name := study.roles.moderator)
        and any(name in term.variables for term in terms)
        and study.variables[name].levels
    ):
        arms = arms * len(study.variables[name].levels) + study.columns[name]
    variances = np.bincount(arms, shares * np.square(values - mean))[arms] / np.bincount(arms, shares)[arms]
    spread = np.sqrt(np.maximum(variances, 1e-12 * family.unit**2))
    at_ends = (
        excess(values == distinct[0], special.ndtr((distinct[:2].mean() - mean) / spread)),
        excess(values == distinct[-1], special.ndtr((mean - distinct[-2:].mean()) / spread)),
    )
    within = values - np.bincount(arms, shares * values)[arms] / np.bincount(arms, shares)[arms]
    explained = 1 - shares @ variances / max(shares @ np.square(within), 1e-300)
    return Misfit(non_normality((values - mean) / spread, shares, n), max(at_ends), explained)


def non_normality(residuals: Floats, shares: Floats, n: float) -> float:
    """The larger z-score of the skewness and the kurtosis. `shares` are the rows' and add up to one."""
    centred = residuals - shares @ residuals
    squares = centred * centred
    variance = max(shares @ squares, 1e-12)
    skewness, kurtosis = shares @ (squares * centred) / variance**1.5, shares @ (squares * squares) / variance**2
    return float(max(abs(skewness) * np.sqrt(n / 6), abs(kurtosis - 3) * np.sqrt(n / 24)))
