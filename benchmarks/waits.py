"""Whole commands, from the shell's prompt to the next, and what a second core adds."""

import compileall
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from demanding_studies import RUNS, small_ordinal_trial
from measuring import HERE, MEDGRAPH, command, flags, header, row
from ratios import HIV_FILE, HIV_ROLES, one_call
from trials import SCREENING_ROLES, mixed_trial, screening_trial

import medgraph as mg

FRAMING_ROLES = {
    "treatment": "treat",
    "outcome": "immigr",
    "candidates": ["emo", "p_harm"],
    "baseline": ["age", "educ", "gender", "income"],
}


def middle(*words, repeats=3, **options):
    """The run of median time."""
    return sorted(command(*words, **options) for _ in range(repeats))[repeats // 2]


def waits(settings):
    header("Command", "Time, s", "CPU, s", "Peak, MB", "Beside", "Its time, s", "Share of it")

    def show(task, run, beside, theirs):
        row(task, run.seconds, run.cpu_seconds, run.megabytes, beside, theirs, run.seconds / theirs)

    statsmodels = middle(sys.executable, "-c", "import statsmodels.api")[0]
    show("`--help`", middle(*MEDGRAPH, "--help"), "`import statsmodels.api`", statsmodels)
    beside = "mediation, JOBS II", one_call(settings)
    with tempfile.TemporaryDirectory() as scratch:
        out = ["--out", f"{scratch}/results"]

        def run(file, roles, **options):
            result = middle(*MEDGRAPH, "run", file, *flags(roles), *out, **options)
            assert "indirect effect" in result.printed, result.printed
            return result

        trials = {"HIV": (HIV_FILE, HIV_ROLES), "framing": (settings.data / "framing.csv", FRAMING_ROLES)}
        for name, (file, roles) in trials.items():
            # A copy without its compiled kernels, with no parsed Stan program and no list of fonts.
            fresh = Path(scratch, name)
            shutil.copytree(HERE.parent / "medgraph", fresh / "medgraph", ignore=shutil.ignore_patterns("__pycache__"))
            compileall.compile_dir(fresh / "medgraph", quiet=1)  # as pip does on installing
            options = {"cwd": fresh, "env": os.environ | {"MPLCONFIGDIR": str(fresh), "XDG_CACHE_HOME": str(fresh)}}
            show(f"`run`, {name}, first after installing", run(file, roles, repeats=1, **options), *beside)
            show(f"`run`, {name}", run(file, roles, **options), *beside)
        show("`demo`", middle(*MEDGRAPH, "demo", "--out", f"{scratch}/demo"), *beside)
        data, roles = mixed_trial(5000, 50, np.random.default_rng(settings.seed), missing=0.05)
        outcomes = {"continuous": data["y"], "binary": (data["y"] > 1).where(data["y"].notna())}
        for kind, outcome in outcomes.items():
            data.assign(y=outcome).to_csv(f"{scratch}/large.csv", index=False)
            task = f"`run`, 5,000 x 50 mixed, 5% of each missing, {kind} outcome"
            show(task, run(f"{scratch}/large.csv", roles, repeats=1), *beside)


def demanding(settings):
    """With default settings. Each is run twice and the quicker counts, as the first may have to compile."""
    call, rng = one_call(settings), np.random.default_rng(settings.seed)
    header("Command", "Time, s", "CPU, s", "Peak, MB", f"Calls of {call:.1f} s")
    with tempfile.TemporaryDirectory() as scratch:

        def show(task, verb, data, arguments):
            data.to_csv(f"{scratch}/study.csv", index=False)
            run = min(command(*MEDGRAPH, verb, f"{scratch}/study.csv", *flags(arguments)) for _ in range(2))
            assert "indirect" in run.printed.lower(), run.printed
            row(f"`{verb}`, {task}", run.seconds, run.cpu_seconds, run.megabytes, run.seconds / call)

        for task, make in RUNS.items():
            data, roles = make(rng)
            show(task, "run", data, roles | {"out": f"{scratch}/results"})
        data, roles = small_ordinal_trial(rng)
        for link in ("logit", "probit"):
            show(f"300 rows, three mixed mediators, ordinal outcome, {link}", "mediate", data, roles | {"link": link})


def cores(settings):
    header("Long stability run", "One core, s", "Two cores, s", "Times faster")
    spin = [sys.executable, "-c", "sum(n * n % 7 for n in range(40_000_000))"]
    with ThreadPoolExecutor(2) as pool:
        one, two = command(*spin)[0] + command(*spin)[0], max(pool.map(lambda _: command(*spin)[0], range(2)))
    row("For reference: two loops that share nothing", one, two, one / two)
    with tempfile.TemporaryDirectory() as scratch:
        trial = Path(scratch, "trial.csv")
        screening_trial(1000, np.random.default_rng(settings.seed), noise=14).to_csv(trial, index=False)
        mg.discover(mg.read_data(trial), **SCREENING_ROLES)  # compiles
        runs = {
            "Ordered, 1,000 x 20, 8 fractions x 1,000": (trial, SCREENING_ROLES | {"replicates": 1000}),
            "HIV table, 8 fractions x 2,500,000": (HIV_FILE, HIV_ROLES | {"replicates": 2_500_000}),
        }
        for task, (file, arguments) in runs.items():
            words = [*MEDGRAPH, "stability", file, *flags(arguments), "--json", "--quiet", "--n-jobs"]
            one, two = (command(*words, n_jobs) for n_jobs in (1, 2))
            assert one[2] == two[2]
            row(task, one[0], two[0], one[0] / two[0])
