"""What each shortcut gains: one case timed with it, and again with it switched off. A shortcut must gain 1.5 times."""

from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
from measuring import header, row, seconds
from shortcut_cases import discovery, gformula, posterior, report, sensitivity

from medgraph.core.threads import single_blas_thread


@single_blas_thread()  # as in the public functions, which some cases go around
def shortcuts(settings):
    header("Shortcut", "Case", "With it, s", "Without, s", "Gain")
    for layer in (discovery, posterior, gformula, sensitivity, report):
        for name, case, work, replacements in layer.cases(np.random.default_rng(settings.seed)):
            if settings.only and not any(word in name for word in settings.only):
                continue
            work()  # compiles
            quick = seconds(work, 2)
            with ExitStack() as switched_off:
                for target, replacement in replacements.items():
                    switched_off.enter_context(patch(target, replacement))
                plain = seconds(work, 2)
            row(name, case, quick, plain, plain / quick)
