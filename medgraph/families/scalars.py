"""Functions of one number, for the families' `row_derivatives` to call."""

import math

TINY = 1e-150  # a probability whose square is still a number


def latent(is_probit: float, x: float) -> tuple[float, float, float]:
    """The link's distribution function at x, its density, and the density's slope."""
    if is_probit:
        density = math.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)
        return 0.5 * math.erfc(-x / math.sqrt(2)), density, -x * density
    cdf = 1 / (1 + math.exp(-x))
    density = cdf * (1 - cdf)
    return cdf, density, density * (1 - 2 * cdf)


def polygammas(x: float) -> tuple[float, float]:
    """Digamma and trigamma, by recurrence up to where their series hold (Abramowitz and Stegun, 6.3.18 and 6.4.12)."""
    digamma = trigamma = 0.0
    while 0 < x < 15:
        digamma, trigamma, x = digamma - 1 / x, trigamma + 1 / (x * x), x + 1
    r = 1 / (x * x)
    digamma += math.log(x) - 0.5 / x - r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r / 240)))
    trigamma += (1 + 0.5 / x + r * (1 / 6 - r * (1 / 30 - r * (1 / 42 - r / 30)))) / x
    return digamma, trigamma


SCALAR_FUNCTIONS = (latent, polygammas)
