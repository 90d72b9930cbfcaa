"""The search for a refit's mode: a first guess from the refits already made, and quasi-Newton steps from there."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from medgraph.core.arrays import Floats
from medgraph.posterior.laplace import Approximation, LogDensity

MOST_STEPS = 100
MOST_CUTS = 8
REACH = 4.0  # the kernel's squared length scale, for each of the bias's parameters
NUGGET = 1e-3  # the share of a mode's variance that is taken as noise


def predicted_modes(known: Floats, modes: Floats, biases: Floats) -> Floats:
    """Gaussian process regression of the modes on their `known` biases. The plain mode is zero."""
    among = _kernel(known, known)
    among += np.diag(NUGGET * among.diagonal() + 1e-12)
    return _kernel(biases, known) @ np.linalg.solve(among, modes)


def _kernel(one: Floats, other: Floats) -> Floats:
    """By the omitted variable formula, a mode moves with U's variance times the products of its links.

    The coefficients of those products may vary smoothly. They are the same at a bias and at its negative.
    """

    def links(biases: Floats) -> Floats:
        prevalence = special.expit(biases[:, :1] + biases[:, 1:2] / 2)
        return biases[:, 1:] * np.sqrt(prevalence * (1 - prevalence))

    squares, products = np.add.outer(np.vecdot(one, one), np.vecdot(other, other)), one @ other.T
    nearness = sum(np.exp((sign * 2 * products - squares) / (REACH * one.shape[1])) for sign in (1, -1))
    return np.square(links(one) @ links(other).T) * nearness


def extrapolated(known: Sequence[float], modes: Sequence[Floats], place: float) -> Floats:
    """Along a path, by the polynomial through the modes at the `known` places."""
    return np.linalg.solve(np.vander(known).T, np.vander([place], len(known))[0]) @ np.array(modes)


def nearby_mode(density: LogDensity, guess: Approximation, tolerance: float) -> Floats:
    """BFGS steps from the guess's curvature, cut short only if they lead downhill. The last goes unchecked.

    A search that stalls returns the best point that it reached, which the caller must check.
    """
    point, updates = guess.mode, np.empty((2, 0, len(guess.mode)))
    value, gradient = density(point)
    direction = guess.root.dot(gradient.dot(guess.root))
    for _ in range(MOST_STEPS if value > -np.inf else 0):
        step = direction
        if 0 <= step.dot(gradient) < tolerance**2:
            return point + step
        reached, onward = density(point + step)
        for _ in range(MOST_CUTS):
            if reached > value:
                break
            slope = step.dot(gradient)
            # To the peak of the parabola through the two ends, but at most tenfold (Nocedal and Wright, section 3.5).
            step = step * (max(slope / (2 * (slope + value - reached)), 0.1) if slope > 0 else 0.1)
            reached, onward = density(point + step)
        if not reached > value:
            break
        # The inverse curvature is never formed. It is the guess's covariance, plus a b' + b a' for each update (a, b).
        ahead = guess.root.dot(onward.dot(guess.root)) + np.tensordot(updates[::-1].dot(onward), updates)
        change, pulled = gradient - onward, direction - ahead
        if (bend := step.dot(change)) > 0:
            update = np.array([(1 + change.dot(pulled) / bend) / 2 * step - pulled, step / bend])
            updates = np.concatenate([updates, update[:, None]], axis=1)
            ahead += update[::-1].dot(onward).dot(update)
        point, value, gradient, direction = point + step, reached, onward, ahead
    return point
