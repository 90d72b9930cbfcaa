"""A posterior's mode and curvature, and Pareto-smoothed importance weights for draws from them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize

from medgraph.core.arrays import Floats

LogDensity = Callable[[Floats], tuple[float, Floats]]
MOST_QUICK_STEPS = 100
MOST_STEPS_FROM_AFAR = 500
MOST_CUTS = 8


class Approximation(NamedTuple):
    mode: Floats
    root: Floats  # root @ root.T is the covariance


def find_mode(density: LogDensity, guess: Approximation, tolerance: float) -> Floats:
    """BFGS works in the guess's standard deviations, as does the tolerance."""

    def loss(steps: Floats) -> tuple[float, Floats]:
        value, gradient = density(guess.mode + guess.root @ steps)
        return -value, -gradient @ guess.root

    with np.errstate(all="ignore"):  # a line search may step to where the density is zero
        best = optimize.minimize(loss, np.zeros(len(guess.mode)), jac=True, options={"gtol": tolerance, "norm": 2})
    return guess.mode + guess.root @ best.x


def nearby_mode(
    density: LogDensity, guess: Approximation, tolerance: float, is_hopeless: Callable[[], bool] = lambda: False
) -> Floats:
    """For many refits that each start close by. A search may stall or be given up, so check the result."""
    return _bfgs(density, guess, tolerance, is_hopeless, MOST_QUICK_STEPS)[0]


def _bfgs(
    density: LogDensity, guess: Approximation, tolerance: float, is_hopeless: Callable[[], bool], most_steps: int
) -> tuple[Floats, bool]:
    """BFGS steps from the guess's curvature, cut short only if they lead downhill. The last goes unchecked.

    Returns the best point, and whether it is the mode. `is_hopeless` is asked after each step.
    """
    # The inverse curvature is never formed. It is root @ root.T + left.T @ right, and each step adds two rows to those.
    point, root = guess
    left, right, used = np.empty((2 * most_steps, len(point))), np.empty((2 * most_steps, len(point))), 0
    value, gradient = density(point)
    direction = root.dot(gradient.dot(root))
    for _ in range(most_steps if value > -np.inf else 0):
        step = direction
        if 0 <= step.dot(gradient) < tolerance**2:
            return point + step, True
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
        if is_hopeless():
            return point + step, False
        ahead = root.dot(onward.dot(root)) + right[:used].dot(onward).dot(left[:used])
        change, pulled = gradient - onward, direction - ahead
        if (bend := step.dot(change)) > 0:
            left[used] = right[used + 1] = (1 + change.dot(pulled) / bend) / 2 * step - pulled
            right[used] = left[used + 1] = step / bend
            ahead += right[used : used + 2].dot(onward).dot(left[used : used + 2])
            used += 2
        point, value, gradient, direction = point + step, reached, onward, ahead
    return point, False


def approximate(density: LogDensity, guess: Approximation) -> Approximation:
    """The Laplace approximation. Its root is the one nearest the guess's, so that draws carry over between the two."""
    for _ in range(MOST_CUTS):  # another imputation's mode can be impossible here, and zero never is
        if density(guess.mode)[0] > -np.inf:
            break
        guess = guess._replace(mode=guess.mode / 4)
    mode, is_found = _bfgs(density, guess, 1e-3, lambda: False, MOST_STEPS_FROM_AFAR)
    if not is_found:
        mode = find_mode(density, guess._replace(mode=mode), 1e-3)
    bends = curvature_by_gradients(density, mode, guess.root)
    values, vectors = np.linalg.eigh(np.nan_to_num(bends + bends.T) / 2)
    # At a saddle the curvature is negative; its size is still the best guide to the spread.
    return Approximation(mode, guess.root @ (vectors / np.sqrt(np.maximum(np.abs(values), 1e-12))) @ vectors.T)


def curvature_by_gradients(density: LogDensity, point: Floats, axes: Floats | None = None) -> Floats:
    """From differences of the gradient along the columns of `axes`, or else along each parameter."""
    gradient, nudge, axes = density(point)[1], 1e-3, np.eye(len(point)) if axes is None else axes
    return np.array([gradient - density(point + nudge * axis)[1] for axis in axes.T]) @ axes / nudge


def pareto_smooth(log_weights: Floats) -> tuple[Floats, float]:
    """Weights with their tail replaced by a fitted generalised Pareto, and its shape k (Vehtari et al., 2024)."""
    weights = np.exp(log_weights - log_weights.max())
    size = int(np.ceil(min(len(weights) / 5, 3 * np.sqrt(len(weights)))))
    order = np.argsort(weights)
    cutoff = weights[order[-size - 1]]
    excess = weights[order[-size:]] - cutoff
    if not excess[int(size / 4 + 0.5) - 1] > 0:
        return weights, np.inf
    # Zhang and Stephens' estimate: the posterior mean of -k / sigma over a grid.
    grid_size = 30 + int(np.sqrt(size))
    spread = 1 - np.sqrt(grid_size / (np.arange(grid_size) + 0.5))
    grid = 1 / excess[-1] + spread / (3 * excess[int(size / 4 + 0.5) - 1])
    shapes = np.log1p(-grid[:, None] * excess).mean(axis=1)
    profile = size * (np.log(-grid / shapes) - shapes - 1)
    ratio = np.average(grid, weights=np.exp(profile - profile.max()))
    shape = np.log1p(-ratio * excess).mean()
    sigma = -shape / ratio
    shape = (size * shape + 5) / (size + 10)  # their weak pull towards one half
    quantiles = sigma * np.expm1(-shape * np.log1p(-(np.arange(size) + 0.5) / size)) / shape
    weights[order[-size:]] = np.minimum(cutoff + quantiles, 1)
    return weights, float(shape)
