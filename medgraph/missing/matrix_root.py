"""A normal draw needs the root of its covariance only as applied to one vector, which is quicker to find."""

from functools import cache

import numpy as np
from scipy import special
from scipy.linalg import lapack

from medgraph.core.arrays import Floats, matrix_power

FEWEST_ROTATED = 32  # rows; a smaller matrix's eigenvectors come as quickly
N_SHIFTS = 32
LEAST_EIGENVALUE = 1e-12  # as a share of the trace; the root is good to eight digits down to this


def root_times(covariance: Floats, vector: Floats) -> Floats:
    """The symmetric root times a vector, with no eigenvectors.

    The root of T is a weighted sum of T (T + shift)^-1 (Hale, Higham and Trefethen, 2008, method 3), and each of those
    is a short solve once the matrix is rotated to be tridiagonal.
    """
    size, trace = len(vector), covariance.trace()
    if size >= FEWEST_ROTATED and trace > 0:
        reflectors, diagonal, beside, scales, _ = lapack.dsytrd(covariance.T / trace, lower=True)

        def rotated(values: Floats, direction: str) -> Floats:
            return np.append(values[0], lapack.dormqr("L", direction, reflectors[1:, :-1], scales, values[1:], 1)[0])

        (shifts, weights), turned = _quadrature(), rotated(vector, "T")
        pulled = diagonal * turned + np.append(beside * turned[1:], 0) + np.append(0, beside * turned[:-1])
        # All the shifts at once, as the blocks of one tridiagonal system.
        blocks = np.add.outer(shifts, diagonal).ravel(), np.tile(np.append(beside, 0), N_SHIFTS)[:-1]
        *_, solved, failed = lapack.dptsv(*blocks, np.tile(pulled, N_SHIFTS))
        if not failed:
            return rotated(weights @ solved.reshape(N_SHIFTS, size), "N") * np.sqrt(trace)
    return matrix_power(covariance, 0.5) @ vector


@cache
def _quadrature() -> tuple[Floats, Floats]:
    """Shifts and weights, such that the sum of weight / (x + shift) is x^-1/2 for x up to one."""
    spacing = special.ellipkm1(LEAST_EIGENVALUE) / N_SHIFTS
    sn, cn, dn, _ = special.ellipj((np.arange(N_SHIFTS // 2) + 0.5) * spacing, 1 - LEAST_EIGENVALUE)
    shifts, weights = LEAST_EIGENVALUE * np.square(sn / cn), 2 / np.pi * spacing * LEAST_EIGENVALUE**0.5 * dn / cn**2
    # The upper half mirrors the lower, where the elliptic functions are more accurate.
    return np.append(shifts, LEAST_EIGENVALUE / shifts), np.append(weights, weights * LEAST_EIGENVALUE**0.5 / shifts)
