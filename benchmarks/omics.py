"""Discovery on an omics array, against one NumPy product of the same matrix with 20 columns.

    python benchmarks/omics.py [--columns 500000] [--rows 1000] [--float32] [--run]

Times are CPU seconds on one thread. `--run` also saves the array as Parquet, and times `medgraph run` on that file.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet
from threadpoolctl import threadpool_limits

import medgraph as mg

ROLES = {"treatment": "arm", "outcome": "y", "baseline": "age", "candidates": "g*"}
MEDIATORS = 5


def simulated_array(n_rows, n_columns, dtype=np.float64, seed=0):
    """The first five columns are mediators, the next five only moved, and the next five only prognostic."""
    rng = np.random.default_rng(seed)
    arm, age = rng.integers(2, size=n_rows), rng.standard_normal(n_rows)
    values = rng.standard_normal((n_columns, n_rows), dtype)
    values[: 2 * MEDIATORS] += 0.5 * arm
    y = 0.3 * (values[:MEDIATORS] + values[2 * MEDIATORS : 3 * MEDIATORS]).sum(axis=0) + 0.5 * age
    frame = pd.DataFrame(values.T, columns=[f"g{number}" for number in range(n_columns)], copy=False)
    return values, frame.assign(arm=arm, age=age, y=y + rng.standard_normal(n_rows))


def timed(work):
    began = time.process_time()
    result = work()
    return time.process_time() - began, result


def peak_bytes(usage):
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


@threadpool_limits.wrap(limits=1)
def time_discovery(settings, file):
    mg.discover(simulated_array(100, 5_100)[1], **ROLES)  # loads the compiled code
    values, frame = simulated_array(settings.rows, settings.columns, np.float32 if settings.float32 else np.float64)
    other = np.ones((settings.rows, 20), values.dtype)
    product = min(timed(lambda: values @ other)[0] for _ in range(3))
    seconds, found = timed(lambda: mg.discover(frame, **ROLES))
    print(f"product {product:.2f} s; discover {seconds:.2f} s, {seconds / product:.1f} products; {found.mediators}")
    peak = peak_bytes(resource.getrusage(resource.RUSAGE_SELF))
    print(f"the process's peak memory is {peak / values.nbytes:.2f} matrices", flush=True)
    if settings.run:
        columns = [*map(pyarrow.array, values), *(pyarrow.array(frame[name]) for name in ("arm", "age", "y"))]
        table = pyarrow.Table.from_arrays(columns, frame.columns.tolist())
        pyarrow.parquet.write_table(table, file, use_dictionary=False)
    return values.nbytes


def time_run(file, size):
    roles = [word for role, name in ROLES.items() for word in (f"--{role}", name)]
    out, began = file.with_name("results"), time.perf_counter()
    command = [sys.executable, "-m", "medgraph", "run", file, *roles, "--n-jobs", "1", "--out", out]
    _, status, used = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("medgraph run failed")
    print(f"run {used.ru_utime + used.ru_stime:.0f} s ({time.perf_counter() - began:.0f} s by the clock)")
    print(f"its peak memory is {peak_bytes(used) / size:.2f} matrices")
    for name in ("report.html", "results.json", "study.toml", "screening.csv"):
        print(f"{name}: {(out / name).stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--columns", type=int, default=500_000)
    parser.add_argument("--rows", type=int, default=1_000)
    parser.add_argument("--float32", action="store_true")
    parser.add_argument("--run", action="store_true")
    settings = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "array.parquet"
        with ProcessPoolExecutor(1) as pool:  # a child would inherit this process's peak memory
            size = pool.submit(time_discovery, settings, file).result()
        if settings.run:
            time_run(file, size)
