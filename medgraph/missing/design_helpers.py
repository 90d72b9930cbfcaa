"""The sampling design as helpers of imputation.

Whatever set a person's weight or stratum may also bear on whether they answered, and on what they would have said.
"""

import numpy as np

from medgraph.study.study import Helper, Study
from medgraph.study.variables import Variable

MOST_STRATA = 30


def design_helpers(study: Study) -> dict[str, Helper]:
    """Under names that no column can have."""
    helpers = []
    if study.sampling_weights is not None:
        helpers.append(Helper(Variable("\0log weight", "continuous"), np.log(study.sampling_weights)))
    if study.stratum is not None and study.roles.strata not in study.variables:
        levels, codes = np.unique(study.stratum, return_inverse=True)
        if 1 < len(levels) <= MOST_STRATA:
            variable = Variable("\0stratum", "nominal" if len(levels) > 2 else "binary", tuple(levels.tolist()))
            helpers.append(Helper(variable, codes.astype(np.int16)))
    return {helper.variable.name: helper for helper in helpers}
