"""Array types, and the grouping of equal rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The names are for the reader: NumPy's own annotations lose track of the element type at a weighted bincount.
Floats = NDArray[Any]
Ints = NDArray[Any]
Flags = NDArray[np.bool_]


def row_keys(columns: Iterable[NDArray[Any]], n_rows: int) -> Ints:
    """Numbers from zero up that are equal where the rows are, and rise in their lexical order."""
    key = np.zeros(n_rows, np.int64)
    span = 1
    for column in columns:
        if column.dtype.kind == "f":
            column = np.unique(column, return_inverse=True)[1]
        low = int(column.min())
        size = int(column.max()) - low + 1
        if span * size >= 2**62:
            distinct, key = np.unique(key, return_inverse=True)
            span = len(distinct)
            if span == n_rows:  # later columns cannot change the order
                break
        key *= size
        key += column - np.int64(low) if low else column
        span *= size
    return key


def group_rows(columns: Iterable[NDArray[Any]], n_rows: int) -> tuple[Ints, Ints]:
    """One row of each distinct kind, in lexical order, and the kind of every row."""
    distinct, kind = np.unique(row_keys(columns, n_rows), return_inverse=True)
    example = np.empty(len(distinct), np.int64)
    example[kind] = np.arange(n_rows)
    return example, kind


def group_sums(values: Floats, group: Ints, n_groups: int) -> Floats:
    """Sums of each row of a matrix, by the group of its columns."""
    return np.array([np.bincount(group, row, n_groups) for row in values]).reshape(len(values), n_groups)


def moments(values: Floats, weights: Floats) -> tuple[float, float]:
    """The weighted mean and standard deviation of the values that are present."""
    present = ~np.isnan(values)
    values, weights = values[present], weights[present] / weights[present].sum()
    mean = float(weights @ values)
    return mean, float(np.sqrt(weights @ (values - mean) ** 2))


def matrix_power(symmetric: Floats, power: float, floor: float = 0.0) -> Floats:
    """The symmetric root or inverse root, with eigenvalues raised to the floor."""
    values, vectors = np.linalg.eigh(symmetric)
    return (vectors * np.maximum(values, floor) ** power) @ vectors.T


def keep_freed_memory() -> None:
    """For a loop that makes and drops tens of megabytes of arrays in each turn.

    glibc would hand that memory back and fault it in again every turn, which doubles the time. Once it has freed one
    block of this size, it keeps up to twice as much (see mallopt's manual, on the dynamic threshold).
    """
    np.empty(32_000_000, np.uint8)
