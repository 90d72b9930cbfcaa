"""After installing, a spare core prepares what a run's later stages will need, while the run itself begins.

numba's kernels, the parsed Stan program and matplotlib's fonts are all kept on disk once made. So a second process
only has to get to them first. Nothing waits for it, and whatever it has not done the run does itself.
"""

import hashlib
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).resolve().parents[1]


def prepare_if_first(n_jobs: int) -> None:
    """At most once for each installation."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if n_jobs == 1 or cores == 1:
        return
    with suppress(OSError):  # it has been done, or nothing can be kept
        installation = f"{PACKAGE} {(PACKAGE / '__init__.py').stat().st_mtime_ns} {sys.version}"
        name = f"prepared-{hashlib.sha256(os.fsencode(installation)).hexdigest()[:16]}"
        (platformdirs.user_cache_path("medgraph", ensure_exists=True) / name).touch(exist_ok=False)
        nowhere = subprocess.DEVNULL
        subprocess.Popen(
            [sys.executable, "-m", __name__], cwd=PACKAGE.parent, stdin=nowhere, stdout=nowhere, stderr=nowhere
        )


def prepare() -> None:
    """In the order that a run needs them. It compiles its first kernels itself, before this could."""
    import numpy as np
    import pandas as pd

    import medgraph as mg
    from medgraph.regression.score_tests import score_statistics, wald_statistics

    matrix, no_moves = np.ones((1, 1)), np.zeros(0, np.intp)
    score_statistics(matrix, np.ones((1, 1, 1)), matrix, np.ones(1), matrix, matrix, no_moves, no_moves)
    wald_statistics(matrix, matrix, no_moves, no_moves, no_moves)

    # A binary outcome, as most studies fit a binary model somewhere.
    treatment, mediator, outcome = np.random.default_rng(0).normal(size=(3, 200)).cumsum(axis=0)
    data = pd.DataFrame({"a": treatment > 0, "m": mediator, "y": outcome > 0})
    mg.mediate(data, treatment="a", mediator="m", outcome="y", draws=1000, n_jobs=1)

    from medgraph.report.canvas import Picture
    from medgraph.report.figure_files import figure_files

    figure = Picture(figsize=(1, 1))
    for weight in ("normal", "bold"):
        figure.text(0, 0, "a", weight=weight)
    figure_files(figure)


if __name__ == "__main__":
    prepare()
