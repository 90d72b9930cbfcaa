"""Each candidate's test of mediation, and the false discovery rate among them all.

A mediator needs both of its links, so its p-value is the larger of their two. Most candidates have neither link, and
Benjamini and Hochberg's rule would charge for each as though it had one. Adaptive filtering (as in R's adaFilter)
charges, at a threshold, only for the candidates whose smaller p-value is under it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from medgraph.core.arrays import Flags, Floats
from medgraph.study.prescreen import Prescreen

MOST_BY_CRITERION = 20  # candidates; with more, BIC gives way to the false discovery rate
FALSE_DISCOVERY_RATE = 0.05
# The largest p-value of each lesser finding, and among many candidates, where chance gives such p-values, its q-value.
POSSIBLE_P, POSSIBLE_Q = 0.05, 0.2
NEAR_P, NEAR_Q = 0.1, 0.5


@dataclass(frozen=True, eq=False)
class JointTests:
    """`n_candidates` also counts those that a first screen left out, whose p-values are taken as 1."""

    names: Sequence[str]
    treatment_p: Floats
    outcome_p: Floats
    n_candidates: int
    prescreen: Prescreen | None = None

    @cached_property
    def p_values(self) -> Floats:
        return np.maximum(self.treatment_p, self.outcome_p)

    @cached_property
    def q_values(self) -> Floats:
        order = self.p_values.argsort(kind="stable")
        ordered, q_values = self.p_values[order], np.empty(len(order))
        rates = ordered * self._contenders(ordered) / np.arange(1, len(order) + 1)
        q_values[order] = np.minimum.accumulate(np.minimum(rates, 1)[::-1])[::-1]
        return q_values

    def _contenders(self, thresholds: Floats) -> Floats:
        """How many candidates have at least one link under each threshold."""
        seen = np.sort(np.minimum(self.treatment_p, self.outcome_p)).searchsorted(thresholds, side="right")
        if self.prescreen is not None:
            seen = seen + self.prescreen.n_left_out_below(thresholds)
        # A shortlist hides some of them, but there are no fewer than chance gives.
        by_chance = self.n_candidates * thresholds * (2 - thresholds) if self.n_candidates > len(self.names) else 0.0
        return np.maximum(seen, by_chance)

    def lone_threshold(self) -> float:
        """The p-value that one more candidate would need, to be the only one nominated."""
        thresholds = np.geomspace(FALSE_DISCOVERY_RATE / (self.n_candidates + 2), FALSE_DISCOVERY_RATE, 500)
        return float(thresholds[thresholds * (self._contenders(thresholds) + 1) <= FALSE_DISCOVERY_RATE].max())

    def discoveries(self) -> tuple[str, ...]:
        return self._strongest_first(self.q_values <= FALSE_DISCOVERY_RATE)

    def within(self, p_value: float, q_value: float) -> tuple[str, ...]:
        """The q-value counts only among many candidates."""
        is_few = self.n_candidates <= MOST_BY_CRITERION
        return self._strongest_first((self.p_values < p_value) & (is_few | (self.q_values <= q_value)))

    def ranked(self) -> tuple[str, ...]:
        return self._strongest_first(np.ones(len(self.names), bool))

    def _strongest_first(self, chosen: Flags) -> tuple[str, ...]:
        return tuple(self.names[place] for place in self.p_values.argsort(kind="stable") if chosen[place])


def bartlett_factor(n: float, n_coefficients: float) -> float:
    """Takes a likelihood ratio to its chi-squared scale, which it overshoots in a small sample's far tail."""
    return max(n - n_coefficients - 1.5, 1) / n
