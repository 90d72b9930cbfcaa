"""Sobol points against SciPy's."""

import numpy as np
import pytest
from scipy.stats import qmc

from medgraph.core.sobol import BITS, STARTS, sobol_points


@pytest.mark.parametrize(("n_dimensions", "doublings"), [(1, 0), (2, 15), (5, 3), (len(STARTS) + 1, 12), (40, 4)])
def test_the_points_are_scipys(n_dimensions, doublings):
    expected = qmc.Sobol(n_dimensions, bits=BITS, rng=0).random_base2(doublings)
    assert np.array_equal(sobol_points(n_dimensions, doublings) / 2**BITS, expected)
