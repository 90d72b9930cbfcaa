"""One part of a study for discovery, and the other for the effects."""

import numpy as np

from medgraph.core.errors import MedgraphError, check_between
from medgraph.core.seeds import generator
from medgraph.study.building import checked
from medgraph.study.study import Study


def split_study(study: Study, share: float, seed: int) -> tuple[Study, Study]:
    """Two parts with no cluster or person in both, each with its share of every arm. Nothing is imputed first."""
    check_between("split", share, 0, 1)
    rng, arms = generator(seed, "split"), study.arms()
    sizes = study.counts.astype(np.int64)
    if study.cluster is not None:
        sizes, arms = np.ones(study.n_participants, np.int64), arms[np.unique(study.cluster, return_index=True)[1]]
    taken = np.zeros(len(sizes))
    for arm in np.unique(arms):
        taken[arms == arm] = rng.multivariate_hypergeometric(
            sizes[arms == arm], round(share * sizes[arms == arm].sum())
        )
    if study.cluster is not None:
        taken = taken[study.cluster] * study.counts
    parts = []
    for counts in (taken, study.counts - taken):
        try:
            if not counts.any():
                raise MedgraphError("It is empty.")
            parts.append(checked(study.part(counts)))
        except MedgraphError as error:
            raise MedgraphError(f"split={share:g} leaves a part that cannot be analysed. {error}") from None
    return parts[0], parts[1]
