"""What the simulation studies share: their options, their workers and their output."""

import argparse
from pathlib import Path

import joblib
from tqdm import tqdm

from medgraph.running import workers

OUTPUT = Path(__file__).parent / "output"


def options(description, runs):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--runs", type=int, default=runs, help="runs a cell (default %(default)s)")
    parser.add_argument("--n-jobs", type=int, default=-1)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    parser.add_argument("--only", nargs="+", metavar="PART", help="run only the parts or scenarios named")
    return parser.parse_args()


def repeat(run, settings, *arguments):
    """run(*arguments, seed) for each seed, as one flat list of its rows."""
    with workers(settings.n_jobs, settings.scheduler) as parallel:
        results = parallel(joblib.delayed(run)(*arguments, seed) for seed in range(settings.runs))
        return [row for rows in tqdm(results, total=settings.runs, leave=False, disable=None) for row in rows]


def show(table, name):
    OUTPUT.mkdir(exist_ok=True)
    table.to_csv(OUTPUT / f"{name}.csv")
    print(f"\n{name}\n{table.round(3).to_string()}", flush=True)
