"""The effects over the range of a continuous moderator, for a figure."""

from dataclasses import replace

import numpy as np
import pandas as pd

from medgraph.core.options import FEWEST_DRAWS
from medgraph.core.threads import single_blas_thread
from medgraph.gformula.effects import Estimates
from medgraph.gformula.estimate import Estimate
from medgraph.gformula.subgroups import quantiles
from medgraph.posterior.sampling import CHAINS

POINTS = 9
SHOWN = (0.025, 0.975)  # as quantiles; beyond these a curve rests on few people


@single_blas_thread()
def moderator_curve(effects: Estimates, estimate: Estimate) -> pd.DataFrame:
    """The indirect, direct and total effects at evenly spaced values, which a further column, `at`, holds."""
    assert estimate.subgroups is not None
    ends = [*quantiles(estimate.study, estimate.subgroups.moderator.name, SHOWN), *estimate.subgroups.needed]
    # A figure needs fewer draws than a table. Every chain and imputation keeps its share.
    stretch = len(estimate.posteriors[0].free) // (CHAINS * len(estimate.datasets))
    most = len(estimate.posteriors[0].free) // FEWEST_DRAWS
    step = max(each for each in range(1, most + 1) if stretch % each == 0)
    frees = [posterior.free[::step] for posterior in estimate.posteriors]
    shown = [each for each in estimate.plan.estimands if each.effect in ("nie", "nde", "total")]
    estimate = replace(estimate, plan=estimate.plan.only(shown))
    tables = [
        effects.summarise(estimate.at(value).standardise(frees)[0]).assign(at=value)
        for value in np.linspace(min(ends), max(ends), POINTS).tolist()
    ]
    return pd.concat(tables, ignore_index=True)
