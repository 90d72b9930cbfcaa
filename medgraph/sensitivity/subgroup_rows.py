"""The parts of a study within which a moderated path may be taken as constant."""

import numpy as np

from medgraph.core.arrays import Flags
from medgraph.gformula.subgroups import FEWEST_OBSERVATIONS
from medgraph.study.study import Study

MOST_BANDS = 5  # five bands of a normal moderator hold 90% of its variance
OBSERVATIONS_A_BAND = 80


def subgroup_rows(study: Study) -> list[Flags]:
    """Of each level, or each band of a continuous moderator. It is empty where the study is one part."""
    name = study.roles.moderator
    if name is None:
        return []
    values = study.values(name)
    if study.variables[name].levels:
        return [values == code for code in np.unique(values)]
    arms = [(study.arms() == arm) & ~np.isnan(study.values(study.roles.outcomes[0])) for arm in np.unique(study.arms())]
    for n_bands in range(min(MOST_BANDS, study.n // OBSERVATIONS_A_BAND), 1, -1):
        cuts = np.quantile(values, np.arange(1, n_bands) / n_bands, weights=study.weights, method="inverted_cdf")
        band = np.searchsorted(cuts, values)
        bands = [band == number for number in np.unique(band)]
        if all(study.counts[own & arm].sum() >= FEWEST_OBSERVATIONS for own in bands for arm in arms):
            return bands
    return []
