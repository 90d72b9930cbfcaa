"""How much unequal spread makes a model-based test overstate its evidence."""

import numpy as np

from medgraph.core.arrays import Floats, Ints
from medgraph.regression.fitting import WeightedDesign

# In standard errors. A sandwich variance is noisy, and would cost power where the spread is equal.
LEAST_EXCESS = 3.0


def spread_ratios(one: Floats, others: Floats, weights: Floats) -> Floats:
    """White's variance of the link between residual `one` and each of `others`, over the model's variance.

    A ratio that is not clearly above 1 is taken as 1.
    """
    n = weights.sum()
    shares, first, second = weights / n, np.square(one), np.square(others)
    first /= max(first @ shares, 1e-300)
    means = np.maximum(second @ shares, 1e-100)
    ratios = second @ (first * shares) / means
    # The ratio's variance if the two squares were independent.
    variances = (np.square(first) @ shares - 1) * (np.square(second, out=second) @ shares / means**2 - 1) / n
    return np.where(ratios - 1 > LEAST_EXCESS * np.sqrt(np.abs(variances)), ratios, 1.0)


def spread_in_model(design: WeightedDesign, response: Floats, active: Ints, wanted: Ints) -> Floats:
    """The ratio for each wanted design row, in or out of the least-squares fit on the active rows and an intercept."""
    active = np.union1d(active, [0])
    given, products = design.matrix[active], design.products(active)
    inverse = np.linalg.pinv(products[:, active], hermitian=True)
    others = design.matrix[wanted] - (products[:, wanted].T @ inverse) @ given
    place, own_place = (wanted[:, None] == active).nonzero()
    others[place] = inverse[own_place] @ given  # up to scale, what the other active rows leave of it
    return spread_ratios(response - (given @ (design.weights * response)) @ inverse @ given, others, design.weights)
