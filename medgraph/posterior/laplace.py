"""A posterior's mode and curvature, and Pareto-smoothed importance weights for draws from them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize

from medgraph.core.arrays import Floats

LogDensity = Callable[[Floats], tuple[float, Floats]]
MOST_QUICK_STEPS = 40
MOST_STEPS_FROM_AFAR = 500
MOST_CUTS = 4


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
    density: LogDensity, guess: Approximation, tolerance: float, most_steps: int = MOST_QUICK_STEPS
) -> Floats:
    """As `find_mode`, without SciPy's overhead, which is most of its work.

    These are BFGS steps from the guess's curvature, cut short only if they lead downhill. The last goes unchecked.
    If one fails, SciPy takes over.
    """
    point, inverse = guess.mode, guess.root.dot(guess.root.T)
    value, gradient = density(point)
    for _ in range(most_steps):
        step = inverse.dot(gradient)
        if value > -np.inf and 0 <= step.dot(gradient) < tolerance**2:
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
        change = gradient - onward
        if (bend := step.dot(change)) > 0:
            pulled = inverse.dot(change)
            half = np.outer((1 + change.dot(pulled) / bend) / 2 * step - pulled, step / bend)
            inverse += half + half.T
        point, value, gradient = point + step, reached, onward
    return find_mode(density, guess._replace(mode=point), tolerance)


def approximate(density: LogDensity, guess: Approximation) -> Approximation:
    """The Laplace approximation. Its root is the one nearest the guess's, so that draws carry over between the two."""
    return curvature_at(density, guess._replace(mode=nearby_mode(density, guess, 1e-3, MOST_STEPS_FROM_AFAR)))[0]


def curvature_at(density: LogDensity, guess: Approximation) -> tuple[Approximation, bool]:
    """The normal at the guess's mode, from differences of the gradient along its root, and whether that is a peak."""
    mode, gradient, nudge = guess.mode, density(guess.mode)[1], 1e-3
    bends = (
        np.array([gradient - density(mode + nudge * direction)[1] for direction in guess.root.T]) @ guess.root / nudge
    )
    return normal_with(bends, guess)


def normal_with(bends: Floats, guess: Approximation) -> tuple[Approximation, bool]:
    """The normal that has this curvature along the guess's root, and whether its mode is a peak."""
    values, vectors = np.linalg.eigh(np.nan_to_num(bends + bends.T) / 2)
    # At a saddle the curvature is negative; its size is still the best guide to the spread.
    root = guess.root @ (vectors / np.sqrt(np.maximum(np.abs(values), 1e-12))) @ vectors.T
    return Approximation(guess.mode, root), bool(values[0] > 0 and np.isfinite(bends).all())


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
