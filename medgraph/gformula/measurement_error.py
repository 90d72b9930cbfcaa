"""Regression calibration without a refit: the correction for measurement error in continuous mediators.

The models are of the observed scores, and are right for a world in which everything responds to one treatment. Another
world moves a mediator's true score by d from that usual value. A model takes only a share lambda of a move in the
observed score for a true one, so it is given the usual value plus d / lambda. With several mediators lambda is a
matrix, and a move in a well measured neighbour counts too, as the model has credited it with part of the true score.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Floats, Ints
from medgraph.core.errors import MedgraphError, quoted
from medgraph.gformula.calibration import Calibration
from medgraph.regression.model import Model
from medgraph.regression.terms.term import Term, Values

LEAST_TRUE_SHARE = 0.05  # of a residual variance; the correction divides by it
MOST_BELOW = 0.025  # the share of the draws that may fall below that, and are then raised to it


class TooUnreliable(MedgraphError):
    """The stated error leaves too little of a mediator's variance to estimate its effect."""


class Correction(NamedTuple):
    """Of one model."""

    names: tuple[str, ...]
    neighbours: tuple[Term, ...]
    arms: tuple[float, ...]
    gains: Floats  # draws x arms x names x (names, then the neighbours' columns)
    moderator: str | None = None  # if it has levels; the arms of `gains` then repeat for each

    def take(self, draws: Ints) -> Correction:
        return self._replace(gains=self.gains[draws])

    def with_mean(self) -> Correction:
        return self._replace(gains=np.concatenate([self.gains, self.gains.mean(axis=0, keepdims=True)]))

    def spread_over(self, n_draws: int) -> Correction:
        """For another number of draws. A single one is a point estimate."""
        if n_draws == 1:
            return self.with_mean().take(np.array([-1]))
        return self.take(np.arange(n_draws) * len(self.gains) // n_draws)

    def applied(self, arm: float, known: Values, parents: Values, usual: Values) -> dict[str, Floats]:
        """The parents as the model must be given them. Values are nodes x draws x rows."""
        moves = [parents[name] - usual[name] for name in self.names]
        for term in self.neighbours:
            moves += list(term.columns({**known, **parents}) - term.columns({**known, **usual}))
        corrected = dict(parents)
        subgroups = np.zeros(1, np.intp) if self.moderator is None else known[self.moderator].ravel().astype(np.intp)
        by_row = self.gains[:, subgroups * len(self.arms) + self.arms.index(arm)]
        for name, gains in zip(self.names, by_row.transpose(2, 3, 0, 1), strict=True):
            corrected[name] = sum((gain * move for gain, move in zip(gains, moves, strict=True)), parents[name])
        return corrected


def corrections_at(
    calibrations: Mapping[Model, Calibration], reliability: Mapping[str, float]
) -> dict[Model, Correction]:
    corrections = {}
    for model, (names, neighbours, arms, slopes, moderator) in calibrations.items():
        errors = np.array([1 - reliability[name] for name in names])
        if not errors.any():
            continue
        shrinkage = errors[:, None] * slopes
        # The largest share of error in the residual variance of any combination of the mediators.
        worst = np.linalg.eigvals(shrinkage[..., : len(names)]).real.max(axis=(1, 2))
        if (most := np.quantile(worst, 1 - MOST_BELOW)) > 1 - LEAST_TRUE_SHARE:
            least = np.minimum(np.ceil(100 * (1 - errors * (1 - LEAST_TRUE_SHARE) / most)) / 100, 1)
            raise TooUnreliable(
                f"At a reliability of {_numbers(1 - errors)}, error may be all the variance of {quoted(names)} that "
                f"the other variables in the model of '{model.name}' leave, so no effect can be estimated. These data "
                f"need a reliability of at least {_numbers(least)}."
            )
        shrinkage /= np.maximum(worst / (1 - LEAST_TRUE_SHARE), 1)[:, None, None, None]
        gains = np.linalg.solve(np.eye(len(names)) - shrinkage[..., : len(names)], shrinkage)
        corrections[model] = Correction(names, neighbours, arms, gains, moderator)
    return corrections


def _numbers(shares: Floats) -> str:
    words = [f"{share:.3g}" for share in shares]
    return words[0] if len(set(words)) == 1 else " and ".join(words)
