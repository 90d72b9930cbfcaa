"""The sampling design: each row's weight, stratum, cluster and participant, read from the frame and checked."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medgraph.core.arrays import Floats, Ints, group_rows
from medgraph.core.errors import MedgraphError
from medgraph.core.notes import Note
from medgraph.core.phrases import counted
from medgraph.reading.cells import clean_column
from medgraph.study.dependence import determines
from medgraph.study.roles import Roles
from medgraph.study.study import Study
from medgraph.study.variables import numbers_of

SMALL_STRATUM = 10  # independent units


class Groups(NamedTuple):
    """These are the fields of `Study` that say which rows belong together."""

    cluster: Ints | None = None
    person: Ints | None = None
    stratum: Ints | None = None
    stratum_sizes: Floats | None = None


def weighted_rows(
    frame: pd.DataFrame, counts: Floats, name: str | None, notes: list[Note]
) -> tuple[pd.DataFrame, Floats]:
    """The rows whose weight is above zero."""
    if name is None:
        return frame, counts
    try:
        weights = numbers_of(frame[name], "weights")
    except MedgraphError:  # its cures, such as declaring a missing code, do not serve a weight
        raise MedgraphError(
            f"Every weight must be a number, but '{name}' holds text or other values. Correct those cells; a weight "
            "of 0 leaves its row out."
        ) from None
    if np.isnan(weights).any():
        raise MedgraphError(
            f"The weight '{name}' is empty in {counted(np.isnan(weights).sum(), 'row')}. Give every row a weight; "
            "a weight of 0 leaves its row out."
        )
    if (wrong := (weights < 0) | np.isinf(weights)).any():
        raise MedgraphError(
            f"Weights must be finite and not negative, but '{name}' is not in {counted(int(wrong.sum()), 'row')}, "
            f"where it has values such as {weights[wrong][0]:g}. A weight of 0 leaves its row out."
        )
    if not weights.any():
        raise MedgraphError(f"Every weight in column '{name}' is zero.")
    if not weights.all():
        notes.append(Note("zero_weights", n=counts[weights == 0].sum(), name=name))
    return frame[weights > 0], counts[weights > 0]


def relative_weights(frame: pd.DataFrame, name: str | None) -> Floats | None:
    """As shares of the largest, in single precision, so that not even rounding depends on the weights' scale."""
    if name is None:
        return None
    weights = numbers_of(frame[name], "weights")
    return np.maximum(weights / weights.max(), 1e-30).astype(np.float32).astype(float)


def read_groups(sample: pd.DataFrame, counts: Floats, kept: Ints, roles: Roles, notes: list[Note]) -> Groups:
    """Of the `kept` rows. The others still count in the size of their stratum, as for any subpopulation.

    Clusters are numbered within strata, and participants within clusters.
    """
    codes: dict[str, Ints] = {}
    outer = None
    for role, name in (("strata", roles.strata), ("cluster", roles.cluster), ("id", roles.id)):
        if name is None:
            continue
        own = pd.factorize(clean_column(sample[name], []), sort=True)[0]
        if n_empty := np.sum(own[kept] < 0):
            what = {"strata": "stratum", "cluster": "cluster", "id": "id"}[role]
            raise MedgraphError(
                f"The {what} '{name}' is empty in {counted(n_empty, 'row')}. "
                f"Give every row {'an' if role == 'id' else 'a'} {what}."
            )
        if outer is not None:
            if not determines(own[kept], codes[outer][kept]):
                notes.append(Note("numbered_within", name=name, outer=getattr(roles, outer)))
            is_known = (own >= 0) & (codes[outer] >= 0)
            own = np.where(is_known, group_rows([codes[outer], own], len(own))[1], -1)
        codes[role], outer = own, role
    unit = codes.get("cluster", codes.get("id"))
    groups = Groups(_if_shared(unit, kept, counts), _if_shared(codes.get("id"), kept, counts))
    if "strata" not in codes or np.ptp(codes["strata"][kept]) == 0:
        return groups
    stratum = codes["strata"]
    if unit is None:
        sizes = np.bincount(stratum[stratum >= 0], counts[stratum >= 0])
    else:
        labels, first = np.unique(unit, return_index=True)
        sizes = np.bincount(stratum[first[labels >= 0]]).astype(float)
    return groups._replace(stratum=stratum[kept], stratum_sizes=sizes)


def _if_shared(codes: Ints | None, kept: Ints, counts: Floats) -> Ints | None:
    """The kept rows' groups, numbered from zero. None where no group has two observations."""
    if codes is None:
        return None
    distinct, codes = np.unique(codes[kept], return_inverse=True)
    return None if len(distinct) == counts[kept].sum() else codes


def assigned_units(cluster: Ints | None, person: Ints | None, dose: NDArray[Any]) -> Ints | None:
    """What the treatment was given to: whole clusters if each has one value of it, or else people."""
    return cluster if cluster is not None and determines(cluster, dose) else person


def compared_size(study: Study, rows: Ints | None = None) -> float:
    """How many independent, equally weighted units these rows are worth when the arms are compared."""
    units = assigned_units(study.cluster, study.person, study.columns[study.roles.treatment])
    return study.kish_size(units, rows)


def with_checked_design(study: Study) -> Study:
    """Refuses a design that cannot show the treatment's effect, and notes what was decided about the strata."""
    roles, notes = study.roles, list(study.notes)
    units = assigned_units(study.cluster, study.person, study.columns[roles.treatment])
    is_by_cluster = study.has_treatment and study.has_clusters and units is study.cluster
    if is_by_cluster and roles.cluster in roles.baseline:
        raise MedgraphError(
            f"Each cluster has one value of '{roles.treatment}', so adjusting for '{roles.cluster}' would leave "
            "nothing to compare. Give it as cluster alone, and not as baseline."
        )
    if study.stratum is None or study.stratum_sizes is None:
        return study
    sizes = study.stratum_sizes[np.unique(study.stratum)]
    # Two matched units have the same score for the treatment once their stratum is adjusted for, so the variation
    # within strata would be none. Leaving the strata out of a variance can only raise it.
    if np.median(sizes) < SMALL_STRATUM and (is_by_cluster or _adjusts_for_strata(study, study.stratum)):
        notes.append(Note("strata_pooled", name=roles.strata, is_adjusted=_adjusts_for_strata(study, study.stratum)))
        return replace(study, stratum=None, stratum_sizes=None, notes=tuple(notes))
    if n_lonely := int(np.sum(sizes == 1)):
        notes.append(Note("lonely_strata", n=n_lonely, unit="cluster" if study.has_clusters else "participant"))
    return replace(study, notes=tuple(notes))


def _adjusts_for_strata(study: Study, stratum: Ints) -> bool:
    """Under any name."""
    factors = (study.columns[name] for name in study.roles.baseline if study.variables[name].levels)
    return any(determines(codes[codes >= 0], stratum[codes >= 0]) for codes in factors)
