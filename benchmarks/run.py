"""Time medgraph beside its peers, in one run, on inputs from a fresh seed. Prints Markdown rows.

Needs Rscript on the path, with bnlearn, mediation and jsonlite. Where a peer would take minutes, it makes fewer draws
and its time is scaled up; the row says so.
"""

import argparse
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import medgraph as mg

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "analyses"))
from statsmodels_twin import ordered_edges  # noqa: E402
from trials import SCREENING_ROLES, family_trial, network_sample, screening_trial  # noqa: E402

HIV_FILE = ROOT / "data" / "hiv.csv"
HIV = mg.read_data(HIV_FILE)
HIV_ROWS = HIV.loc[HIV.index.repeat(HIV["count"])].drop(columns="count")
HIV_ROLES = {"treatment": "IC", "baseline": ["TIME"], "count": "count"}


def seconds(work, repeats=3):
    """The least of a few runs, so that imports and compiled kernels are loaded, as the peers' are."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def in_r(task, data, *arguments):
    with tempfile.TemporaryDirectory() as scratch:
        data.to_csv(f"{scratch}/data.csv", index=False)
        command = ["Rscript", ROOT / "benchmarks" / "peers.R", task, f"{scratch}/data.csv", *map(str, arguments)]
        single = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        return json.loads(subprocess.run(command, capture_output=True, check=True, env=single).stdout)


def show(task, ours, peer, theirs):
    print(f"| {task} | {ours:.3g} | {peer} | {theirs:.3g} | {theirs / ours:.3g} |", flush=True)


def stability(rng, settings):
    def run(roles, fractions):
        return mg.assess_stability(HIV, **roles, fractions=fractions, replicates=10_000, n_jobs=1, progress=False)

    replicate = in_r("boot", HIV_ROWS, 1000)["seconds"] / 1000
    show("HIV table, one subsample", seconds(lambda: run(HIV_ROLES, 0.5), 5) / 10_000, "boot.strength", replicate)
    tables = (HIV_ROLES, {"treatment": "TIME", "candidates": ["SSC-W", "SSC-F"], "count": "count"})
    whole = seconds(lambda: [run(roles, np.arange(1, 100) / 100) for roles in tables], 1)
    show("HIV, 99 fractions x 10,000 on both tables", whole, "boot.strength, scaled", replicate * 1_980_000)
    data, _ = network_sample(30, 5000, 1, rng)
    ours = seconds(lambda: mg.assess_stability(data, treatment="v0", fractions=0.5, replicates=100, n_jobs=1), 1)
    show("30 variables x 5,000, one subsample", ours / 100, "boot.strength", in_r("boot", data, 10)["seconds"] / 10)


def search(rng, settings):
    graphs = {"tree": (1, False), "two parents, chordal": (2, True), "two parents, not chordal": (2, False)}
    for (size, n), (graph, (parents, chordal)) in product(((30, 5000), (100, 20_000)), graphs.items()):
        data, truth = network_sample(size, n, parents, rng, chordal=chordal)
        peer = in_r("hc", data, "bic")
        ours = set(map(frozenset, mg.search_loglinear(data, criterion="bic").model.graph.edges))
        found = [len(truth & edges) for edges in (ours, set(map(frozenset, peer["arcs"])))]
        task = f"BIC search, {size} x {n:,}, {graph}: {found[0]} of {len(truth)} edges"
        ours = seconds(lambda data=data: mg.search_loglinear(data, criterion="bic"))
        show(task, ours, f"hc: {found[1]} edges", peer["seconds"])


def discovery(rng, settings):
    data = screening_trial(1000, rng, noise=14)
    names = list(data.columns.drop(["a", "y", "z1", "z2"]))
    outcomes = {"continuous": data["y"], "binary": (data["y"] > 0.3) * 1, "ordinal": np.digitize(data["y"], [0, 1])}
    for kind, outcome in outcomes.items():
        trial = data.assign(y=outcome)
        with threadpool_limits(1):
            twin = seconds(lambda trial=trial: ordered_edges(trial, "a", "y", ["z1", "z2"], names), 1)
        ours = seconds(lambda trial=trial: mg.discover(trial, **SCREENING_ROLES), 5)
        show(f"Discovery, 1,000 x 20, {kind} outcome", ours, "statsmodels", twin)


def against_mediation(task, data, roles, kinds, draws, made):
    ours = seconds(lambda: mg.mediate(data, **roles), 2)
    peer = f"mediation, {draws:,} draws" + f" (scaled from {made})" * (made != draws)
    show(task, ours, peer, in_r("mediate", data, *kinds, made)["seconds"] * draws / made)
    return ours


def effects(rng, settings):
    import statsmodels.api as sm
    from statsmodels.stats.mediation import Mediation

    roles = {"treatment": "a", "mediator": "m", "outcome": "y"}
    data = HIV_ROWS.rename(columns={"IC": "a", "SSC-W": "m", "SSC-F": "y"}).assign(
        TIME=HIV_ROWS["TIME"].astype(str) + "th"
    )
    against_mediation("HIV effects", data, roles | {"baseline": "TIME"}, ("ordinal", "ordinal"), 2500, 25)
    if settings.jobs:
        jobs, baseline = mg.read_data(settings.jobs), ["econ_hard", "depress1", "sex", "age"]
        data = jobs[baseline].assign(a=jobs["treat"], m=jobs["job_seek"], y=(jobs["work1"] == "psyemp") * 1)
        ours = against_mediation(
            "JOBS II effects", data, roles | {"baseline": baseline}, ("continuous", "binary"), 4000, 4000
        )
        terms = " + ".join(["a", *baseline])
        models = (
            sm.GLM.from_formula(f"y ~ m + {terms}", data, family=sm.families.Binomial()),
            sm.OLS.from_formula(f"m ~ {terms}", data),
        )
        theirs = 100 * seconds(lambda: Mediation(*models, "a", "m").fit(n_rep=40), 1)
        show("JOBS II effects", ours, "statsmodels Mediation, 4,000 draws (scaled from 40)", theirs)


def families(rng, settings):
    kinds = ("continuous", "binary", "count", "ordinal")
    for mediator, outcome in product(kinds, (*kinds, "survival")):
        data, roles = family_trial(mediator, outcome, 1000, rng)
        made = 10 if outcome == "ordinal" else 40 if mediator == "ordinal" else 400
        try:
            against_mediation(f"1,000 rows, {mediator} to {outcome}", data, roles, (mediator, outcome), 4000, made)
        except subprocess.CalledProcessError:
            print(f"| 1,000 rows, {mediator} to {outcome} | | mediation fails | | |", flush=True)


def growth(rng, settings):
    def compare(task, call, inputs, base):
        small, large = (
            seconds(lambda each=each: call(each), repeats) for each, repeats in zip(inputs, (2, 1), strict=True)
        )
        show(task, large, base, small)

    trials = [family_trial("continuous", "binary", n, rng) for n in (10_000, 100_000)]
    compare("Effects, 100,000 rows", lambda trial: mg.mediate(trial[0], **trial[1]), trials, "10,000 rows")
    tables = [network_sample(200, n, 1, rng)[0] for n in (100_000, 1_000_000)]
    compare("Search, 200 x 1,000,000", mg.search_loglinear, tables, "100,000 rows")


def missing(rng, settings):
    data = screening_trial(1000, rng)
    gappy = data.mask((rng.random(data.shape) < 0.05) & (data.columns != "a"))
    calls = {
        "discover": lambda frame: mg.discover(frame, **SCREENING_ROLES),
        "mediate": lambda frame: mg.mediate(frame, **SCREENING_ROLES, mediator="m2"),
        "analyze": lambda frame: mg.analyze(frame, **SCREENING_ROLES, progress=False),
    }
    for name, call in calls.items():
        complete, incomplete = (
            seconds(lambda f=frame, call=call: call(f), 1 + (name != "analyze")) for frame in (data, gappy)
        )
        show(f"{name}, 5% of each column missing", incomplete, "complete data", complete)


def commands(rng, settings):
    def timed(*words, repeats=2):
        return seconds(lambda: subprocess.run([sys.executable, *words], capture_output=True, check=True), repeats)

    baseline = timed("-c", "import statsmodels.api")
    show("medgraph --help", timed("-m", "medgraph", "--help"), "import statsmodels.api", baseline)
    with tempfile.TemporaryDirectory() as scratch:
        flags = ["--treatment", "IC", "--baseline", "TIME", "--count", "count", "--out", f"{scratch}/out"]
        show("medgraph run, HIV", timed("-m", "medgraph", "run", HIV_FILE, *flags), "import statsmodels.api", baseline)


PARTS = {part.__name__: part for part in (stability, search, effects, families, discovery, missing, commands, growth)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--jobs", help="the JOBS II data of R's mediation package, as CSV")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    settings = parser.parse_args()
    print(f"Seed {settings.seed}\n\n| Task | medgraph, s | Beside | Its time, s | Ratio |\n|---|---|---|---|---|")
    for name in settings.parts:
        PARTS[name](np.random.default_rng(settings.seed), settings)
