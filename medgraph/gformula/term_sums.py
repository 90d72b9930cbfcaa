"""A term added to a linear predictor in one pass, where NumPy would take several and make an array for each."""

from medgraph.core.arrays import Floats
from medgraph.core.compiling import VECTOR_MATH, compiled


@compiled(fastmath=VECTOR_MATH)
def add_term(eta: Floats, coefficients: Floats, first: int, left: Floats, right: Floats, sign: float) -> None:
    """The term is each column of `left` times each of `right`, and its coefficients begin at `first`.

    The columns have eta's axes, with themselves in place of the equations, and may be the same for every draw.
    """
    for equation in range(len(eta)):
        for i in range(len(left)):
            for j in range(len(right)):
                place = first + i * len(right) + j
                for draw in range(eta.shape[2]):
                    slope = sign * coefficients[equation, draw, place]
                    one, other = min(draw, left.shape[2] - 1), min(draw, right.shape[2] - 1)
                    for row in range(eta.shape[3]):
                        eta[equation, 0, draw, row] += slope * left[i, 0, one, row] * right[j, 0, other, row]
