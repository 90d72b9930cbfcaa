"""A randomised trial identifies its total effect, whatever confounds the mediators and the outcome."""

from collections.abc import Mapping

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.gformula.estimate import Key

# The effects that compare the outcome's two arms. Every decomposition of the total holds exactly one of them.
DIRECT = ("nde", "nde_control", "nde_treated", "cde")


def with_plain_total(refitted: Mapping[Key, Floats], plain: Mapping[Key, Floats], is_paired: bool) -> dict[Key, Floats]:
    """The refitted effects with the plain total. The direct effects take up the change, so the parts still add up.

    A refit's own total strays only because a mixture fits the data differently from the plain model. Draws that are not
    paired with the plain ones are matched to them by rank.
    """
    totals = {
        key: plain[key] if is_paired else np.sort(plain[key])[values.argsort().argsort()]
        for key, values in refitted.items()
        if key.effect == "total"
    }
    effects = {**refitted, **totals}
    for key, values in refitted.items():
        total = key._replace(effect="total")
        if key.effect in DIRECT and key.scale == "difference":
            effects[key] = values + (totals[total] - refitted[total])
        elif key.effect in DIRECT:
            effects[key] = np.exp(np.clip(np.log(values) + np.log(totals[total]) - np.log(refitted[total]), -700, 700))
        elif key.effect == "proportion_mediated":
            indirect = refitted[key._replace(effect="nie")]
            effects[key] = np.divide(indirect, totals[total], out=np.zeros_like(values), where=totals[total] != 0)
    return effects
