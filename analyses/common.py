"""What the simulation studies share: their options, their workers and their output."""

import argparse
import sys
from functools import partial
from pathlib import Path

import cloudpickle

from medgraph.core.processes import in_processes
from medgraph.core.progress import counting, showing, stage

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
    # A cluster's workers have medgraph but not this folder, so its code travels with the work.
    for module in list(sys.modules.values()):
        if Path(getattr(module, "__file__", None) or "").parent == OUTPUT.parent:
            cloudpickle.register_pickle_by_value(module)
    work, seeds = partial(run, *arguments), range(settings.runs)
    with showing(None), stage("Runs"), in_processes(work, seeds, settings.n_jobs, settings.scheduler) as results:
        return [row for _, rows in zip(counting(seeds), results, strict=True) for row in rows]


def at_both_sizes(run, settings, *arguments):
    """A tenth of the runs at 5,000 people, for bias, and all of them at 500, for coverage."""
    few = argparse.Namespace(**vars(settings) | {"runs": max(2, settings.runs // 10)})
    return repeat(run, few, *arguments, 5000) + repeat(run, settings, *arguments, 500)


def show(table, name):
    OUTPUT.mkdir(exist_ok=True)
    table.to_csv(OUTPUT / f"{name}.csv")
    print(f"\n{name}\n{table.round(3).to_string()}", flush=True)
