"""The proposal for importance sampling: the Laplace approximation, moved, stretched and skewed to fit the posterior.

The fit only decides how even the weights are. They correct whatever it misses, or else fail their checks.
"""

from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.posterior.laplace import Approximation, LogDensity

MOST_ROUNDS = 5
FEWEST_PAIRS = 64  # of opposite points in a round
PAIRS_A_PARAMETER = 3
GOOD_EFFICIENCY = 0.9  # of a round's weights, which ends the fitting
HOPELESS_EFFICIENCY = 0.3
MOST_PULL = 10.0  # so that one point far in a steep tail cannot throw the fit
# How fast the coefficients of z² - 1 and z³ - 3z in the slope of the log weight fall as the skew and the tails rise.
SKEW_RATE, TAILS_RATE = 0.8, 0.75
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(24)


class Proposal(NamedTuple):
    """Standard normal noise is bent along each axis, then multiplied by `root` and moved to `center`.

    The units are those in which the Laplace approximation is a standard normal, so one serves every imputation.
    """

    center: Floats
    root: Floats
    skew: Floats
    tails: Floats  # 1 for a normal's, and more for heavier ones

    def draw(self, normal: Approximation, noise: Floats) -> tuple[Floats, Floats]:
        """Points, and their log density up to a constant."""
        bent, slope, _ = self.bend(noise)
        # A slightly wide proposal bounds the weights. Nearly equal ones would otherwise show a heavy tail of no size.
        widening = 1 + 0.2 / np.sqrt(len(self.center))
        return self.place(normal, widening * bent), _log_density(noise, slope)

    def place(self, normal: Approximation, bent: Floats) -> Floats:
        return normal.mode + normal.root @ self.center + bent @ (normal.root @ self.root).T

    def bend(self, noise: Floats) -> tuple[Floats, Floats, Floats]:
        """Jones and Pewsey's sinh-arcsinh transform with mean 0 and variance 1, its slope, and the log slope's slope."""
        at_nodes = np.sinh(self.tails * np.arcsinh(NODES)[:, None] + self.skew)
        mean = np.average(at_nodes, 0, NODE_WEIGHTS)
        spread = np.sqrt(np.average(np.square(at_nodes - mean), 0, NODE_WEIGHTS))
        bent = np.sinh(self.tails * np.arcsinh(noise) + self.skew)
        before, after = 1 + noise * noise, 1 + bent * bent
        slope = self.tails * np.sqrt(after / before)
        return (bent - mean) / spread, slope / spread, slope * bent / after - noise / before


def fit_proposal(density: LogDensity, normal: Approximation, rng: np.random.Generator) -> Proposal | None:
    """A few rounds of variational inference. None if the weights stay so uneven that they would fail their checks."""
    size = len(normal.mode)
    proposal = Proposal(np.zeros(size), np.eye(size), np.zeros(size), np.ones(size))
    for _ in range(MOST_ROUNDS):
        half = rng.standard_normal((max(FEWEST_PAIRS, PAIRS_A_PARAMETER * size), size))
        noise = np.vstack([half, -half])
        bent, slope, log_slope_change = proposal.bend(noise)
        values, gradients = map(np.array, zip(*map(density, proposal.place(normal, bent)), strict=True))
        if not np.isfinite(values.max()):
            return None
        log_weights = values - _log_density(noise, slope)
        pulls = np.nan_to_num(gradients @ (normal.root @ proposal.root)) * slope + log_slope_change + noise
        proposal = _improved(proposal, noise, np.clip(pulls, -MOST_PULL, MOST_PULL))
        weights = np.exp(log_weights - log_weights.max())
        efficiency = weights.mean() ** 2 / np.square(weights).mean()
        if efficiency > GOOD_EFFICIENCY:
            break
    return proposal if efficiency > HOPELESS_EFFICIENCY else None


def _log_density(noise: Floats, slope: Floats) -> Floats:
    return -(0.5 * noise * noise + np.log(slope)).sum(axis=1)


def _improved(proposal: Proposal, noise: Floats, pulls: Floats) -> Proposal:
    """`pulls` is the gradient of the log weight in the noise, which is zero everywhere for a perfect proposal.

    Its parts along the Hermite polynomials of degree 0 to 3 give Newton's steps for the centre, root, skew and tails.
    """
    mean = pulls.mean(axis=0)
    linear = (pulls - mean).T @ noise / len(noise)
    linear = (linear + linear.T) / 2
    rest = pulls - mean - noise @ linear
    square = noise * noise
    quadratic, cubic = (rest * (square - 1)).mean(axis=0) / 2, (rest * noise * (square - 3)).mean(axis=0) / 6
    precisions, axes = np.linalg.eigh(np.eye(len(mean)) - linear)
    stretch = (axes / np.sqrt(np.clip(precisions, 1 / 4, 4))) @ axes.T
    return Proposal(
        proposal.center + proposal.root @ (stretch @ (stretch @ mean)),
        proposal.root @ stretch,
        np.clip(proposal.skew + quadratic / SKEW_RATE, -1, 1),
        np.clip(proposal.tails + cubic / TAILS_RATE, 1, 1.5),
    )
