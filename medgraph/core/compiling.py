"""numba, as every kernel uses it."""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered, so that loops use vector instructions. Infinities and NaNs keep their meaning.
VECTOR_MATH = {"reassoc", "contract"}


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compiled at the first call, and cached beside the source or, if that is read-only, in the user's cache folder."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}

    def compile_(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # neither folder can be written, as in some containers
            return numba.njit(**options)(function)

    return compile_
