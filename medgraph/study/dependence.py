"""Rows that are not independent: repeated participants, groups that each lie in one arm, and survey weights."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medgraph.core.arrays import Floats, Ints, group_rows
from medgraph.study.names import names_frequency, names_grouping, names_participant, names_quantity, names_weight
from medgraph.study.questions import answer
from medgraph.study.variables import grouped

FEWEST_OBSERVATIONS = 10
MANY_GROUPS = 20  # so many cannot be a restatement of the arm
HEAD_ROWS = 200
CHANCE = 1e-4  # for all the columns together


def repeated_units(
    columns: Mapping[str, pd.Series], explained: Collection[object], dose: NDArray[Any], cluster: Ints | None
) -> list[str]:
    """The columns that seem to tie rows together. Such rows, counted as people, narrow every interval."""
    arms = np.unique(dose, return_inverse=True)[1]
    found = []
    for name, cells in columns.items():
        if name in explained:
            continue
        if names_participant(name):
            if has_repeats(cells) and (cluster is None or _repeats_within(cells, cluster)):
                found.append(name)
        elif not _is_plainly_no_unit(cells, arms) and _are_units_of_assignment(name, columns, arms):
            found.append(name)
    return found


def has_repeats(cells: pd.Series) -> bool:
    codes, labels = grouped(cells)
    return 5 <= len(labels) < int(np.sum(codes >= 0))


def _repeats_within(cells: pd.Series, cluster: Ints) -> bool:
    """Each cluster may number its own people."""
    codes = grouped(cells)[0]
    known = codes >= 0
    return len(group_rows([cluster[known], codes[known]], int(known.sum()))[0]) < int(known.sum())


def is_covered(cells: pd.Series, cluster: Ints | None) -> bool:
    """Whether the clusters already hold together the rows that this column ties."""
    if cluster is None:
        return False
    codes = grouped(cells)[0]
    return names_participant(str(cells.name)) or determines(codes[codes >= 0], cluster[codes >= 0])


def _is_plainly_no_unit(cells: pd.Series, arms: Ints) -> bool:
    """A quick look at the first rows, which rules out nearly every measurement."""
    if not isinstance(cells.dtype, np.dtype) or cells.dtype.kind not in "iufb":
        return False
    head = np.asarray(cells.values[:HEAD_ROWS], float)
    return bool((head > np.floor(head)).any() or (arms[:HEAD_ROWS][head == head[0]] != arms[0]).any())


def _are_units_of_assignment(name: str, columns: Mapping[str, pd.Series], arms: Ints) -> bool:
    codes, labels = grouped(columns[name])
    known = codes >= 0
    if len(labels) < 3 or not determines(codes[known], arms[known]):
        return False
    sizes, arm_of = np.bincount(codes[known]), np.zeros(len(labels), np.int64)
    arm_of[codes[known]] = arms[known]
    groups_by_arm = np.bincount(arm_of)
    groups_by_arm = groups_by_arm[groups_by_arm > 0]
    if np.mean(sizes > 1) < 0.5 or len(groups_by_arm) < 2:
        return False
    # If rows were assigned one by one, each group would lie in one arm with chance at most p ** (size - 1).
    largest_share = np.bincount(arms[known]).max() / known.sum()
    if (sizes - 1).sum() * np.log(largest_share) > np.log(CHANCE / len(columns)):
        return False
    if names_grouping(name):
        return len(labels) > len(groups_by_arm) or len(labels) >= MANY_GROUPS
    if names_quantity(name) and pd.api.types.is_numeric_dtype(columns[name].dtype):  # the arms were cut from it
        return False
    if len(labels) >= MANY_GROUPS:
        return bool(
            groups_by_arm.min() > 1 or len(groups_by_arm) >= MANY_GROUPS or groups_by_arm.max() < len(labels) - 1
        )
    # A dose or a count of sessions has one value in the control arm, and so restates it.
    others = (grouped(cells)[0][known] for other, cells in columns.items() if other != name)
    return int(groups_by_arm.min()) > 1 and not any(_is_crossing(codes[known], arms[known], other) for other in others)


def determines(groups: Ints, values: NDArray[Any]) -> bool:
    """Whether each group has one value."""
    value_of = np.zeros(groups.max() + 1, values.dtype)
    value_of[groups] = values
    return bool(np.all(value_of[groups] == values))


def _is_crossing(groups: Ints, arms: Ints, other: Ints) -> bool:
    """Whether the groups are just the arms crossed with another column, as are the cells of a factorial design."""
    if not determines(groups, other) or determines(other + 1, arms):
        return False
    return len(group_rows([arms, other], len(arms))[0]) == groups.max() + 1


def unit_question(cells: pd.Series) -> str:
    codes, labels = grouped(cells)
    name = cells.name
    together = f'say id="{name}" (--id "{name}")'
    if not names_participant(str(name)):
        together = f'say cluster="{name}" (--cluster "{name}") for a group, or id="{name}" (--id "{name}") for a person'
    if len(labels) < FEWEST_OBSERVATIONS:
        together = f"they are too few for an honest interval, as cluster and id need {FEWEST_OBSERVATIONS}"
    what = "the participant" if names_participant(str(name)) else "the participant, or a group that was assigned whole"
    cause = "" if names_participant(str(name)) else ", and each lies in one arm"
    return (
        f"Is '{name}' {what}? Its {len(labels):,} values fill {np.sum(codes >= 0):,} rows{cause}. If rows with one "
        f"value belong together, {together}. If every row is independent, as when each site numbers its own people, "
        "say id=False (--no-id)."
    )


def weights_question(frame: pd.DataFrame, counts: Floats, name: str, in_use: Sequence[str]) -> str | None:
    """A table lists each cell once, and has cells of one if most are empty. Weighted respondents do neither."""
    n_rows, is_named = len(counts), names_weight(name)
    is_large = np.median(counts) >= 10 and np.mean(counts == 1) < 0.02
    if n_rows < 20 or np.ptp(counts) == 0 or not (is_named or is_large):
        return None
    codes = {str(column): grouped(cells)[0] for column, cells in frame.items() if column != name}
    sizes = {column: int(own.max()) + 1 for column, own in codes.items()}

    def n_cells(columns: Sequence[str]) -> int:
        return len(group_rows([codes[column] for column in columns], n_rows)[0])

    def is_sparse(columns: Sequence[str], times: int) -> bool:
        return math.prod(max(1, sizes[column]) for column in columns) > times * n_rows

    is_measured = max(sizes[column] for column in in_use) >= max(20, n_rows / 10) and is_sparse(in_use, 20)
    if is_measured:
        # Covariate patterns of a real table come back once for each level of its last variable.
        is_measured = is_named or n_cells([c for c in in_use if sizes[c] > 7]) > 0.6 * n_rows
    elif n_cells(in_use) == n_rows or (names_frequency(name) and not is_named):
        return None
    if not is_measured:
        classifiers = [column for column in codes if column in in_use or sizes[column] <= n_rows / 4]
        if n_cells(classifiers) == n_rows and not (is_named and is_sparse(classifiers, 20)):
            return None
    return (
        f"Column '{name}' is given as count, but looks like survey weights: the {n_rows:,} rows seem to be people, not "
        f"cells of a table. As counts they would make {counts.sum():,.0f} observations, and intervals far too narrow. "
        f'Give it as weights="{name}" (--weights "{name}") in place of count; a loglinear fit alone takes none. '
        f"If each row really stands for so many, say {answer('types', name, 'count')}."
    )
