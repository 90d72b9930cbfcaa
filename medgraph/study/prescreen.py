"""What a study keeps of the pre-screen of an array."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from medgraph.core.arrays import Flags, Floats, Ints


class LinkTests(NamedTuple):
    """One link of many candidates, each tested on its own."""

    statistic: Floats  # chi-squared
    df: int
    sign: Floats  # of the association; with several degrees of freedom, of the first

    @property
    def p(self) -> Floats:
        from scipy import special

        return special.chdtrc(self.df, self.statistic) if self.df > 1 else special.erfc(np.sqrt(self.statistic / 2))


class MarginalTests(NamedTuple):
    treatment: LinkTests
    outcome: LinkTests
    missing_share: Floats
    is_constant: Flags


@dataclass(frozen=True, eq=False)
class Prescreen:
    """Every field has an entry for each column of the array."""

    names: pd.Index
    tests: MarginalTests
    is_usable: Flags
    is_shortlisted: Flags
    smaller_p: Floats  # of the two links

    @property
    def is_left_out(self) -> Flags:
        """Tested, but not an ordinary candidate."""
        return self.is_usable & ~self.is_shortlisted

    def n_left_out_below(self, thresholds: Floats) -> Ints:
        """How many of those have a link under each p-value. A false discovery rate must count them too."""
        return self._left_out_p.searchsorted(thresholds, side="right")

    def n_moved_left_out(self, threshold: float) -> int:
        """Likewise, for the treatment's link alone."""
        return int(self._left_out_treatment_p.searchsorted(threshold, side="right"))

    @cached_property
    def _left_out_treatment_p(self) -> Floats:
        return np.sort(self.tests.treatment.p[self.is_left_out])

    @cached_property
    def _left_out_p(self) -> Floats:
        return np.sort(self.smaller_p[self.is_left_out])
