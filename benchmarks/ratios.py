"""The tasks for which medgraph claims a ratio to a peer, and the largest inputs."""

import multiprocessing
import subprocess
from functools import partial
from itertools import product

import numpy as np
from cases import Input, statsmodels_search
from measuring import HERE, header, in_r, r_mediation, row, seconds
from networks import moral_graph
from trials import SCREENING_ROLES, family_trial, network_sample, screening_trial

import medgraph as mg

HIV_FILE = HERE.parent / "data" / "hiv.csv"
HIV_ROLES = {"treatment": "IC", "baseline": ["TIME"], "count": "count"}
JOBS_BASELINE = ["econ_hard", "depress1", "sex", "age"]
PATIENCE = 45  # seconds
ROLES = {"treatment": "a", "mediator": "m", "outcome": "y"}


def hiv_rows():
    table = mg.read_data(HIV_FILE)
    return table.loc[table.index.repeat(table["count"])].drop(columns="count")


def jobs_trial(file):
    jobs = mg.read_data(file)
    return jobs[JOBS_BASELINE].assign(a=jobs["treat"], m=jobs["job_seek"], y=(jobs["work1"] == "psyemp") * 1)


def one_call(settings):
    """The unit of waiting: the seconds of R's `mediate` on JOBS II, as the median of three."""
    jobs = jobs_trial(settings.data / "jobs.csv")
    return float(np.median([r_mediation(jobs, "continuous", "binary") for _ in range(3)]))


def show(task, ours, peer, theirs):
    row(task, ours, peer, theirs, theirs / ours)


def peers(settings):
    header("Task", "medgraph, s", "Peer", "Its time, s", "Times faster")
    for part in (_stability, _search, _discovery, _effects):
        part(np.random.default_rng(settings.seed), settings)


def _stability(rng, settings):
    hiv = mg.read_data(HIV_FILE)

    def run(roles, fractions):
        return mg.assess_stability(hiv, **roles, fractions=fractions, replicates=10_000, n_jobs=1, progress=False)

    replicate = in_r("boot", hiv_rows(), 1000)["seconds"] / 1000
    ours = seconds(lambda: run(HIV_ROLES, 0.5), 8)
    show("HIV table, 10,000 subsamples, one core", ours, "bnlearn `boot.strength`, from 1,000", replicate * 10_000)
    tables = (HIV_ROLES, {"treatment": "TIME", "candidates": ["SSC-W", "SSC-F"], "count": "count"})
    whole = seconds(lambda: [run(roles, np.arange(1, 100) / 100) for roles in tables])
    show("The paper's study: 99 fractions on both tables", whole, "The same", replicate * 1_980_000)
    data, _ = network_sample(30, 5000, 1, rng)
    ours = seconds(lambda: mg.assess_stability(data, treatment="v0", fractions=0.5, replicates=100, n_jobs=1))
    show("30 variables x 5,000, 100 subsamples", ours, "The same, from 20", in_r("boot", data, 20)["seconds"] * 5)


def _search(rng, settings):
    graphs = {"a tree": (1, False), "chordal": (2, True), "not chordal": (2, False)}
    for (size, n), (graph, (parents, chordal)) in product(((30, 5000), (100, 20_000)), graphs.items()):
        data, truth = network_sample(size, n, parents, rng, chordal=chordal)
        space = "graphical" if graph == "not chordal" else "decomposable"
        peer = in_r("hc", data, "bic")
        search = partial(mg.search_loglinear, data, criterion="bic", space=space)
        selected = [set(map(frozenset, edges)) for edges in (search().model.graph.edges, peer["arcs"])]
        found = [
            f"{len(truth & edges)} of {len(truth)} edges, {len(edges - moral_graph(truth))} false" for edges in selected
        ]
        task, ours = f"BIC search, {space}, {size} x {n:,}, {graph}: finds {found[0]}", seconds(search)
        show(task, ours, f"bnlearn `hc`: finds {found[1]}", peer["seconds"])


def _discovery(rng, settings):
    data = screening_trial(1000, rng, noise=14)
    outcomes = {"continuous": data["y"], "binary": (data["y"] > 0.3) * 1, "ordinal": np.digitize(data["y"], [0, 1])}
    for kind, outcome in outcomes.items():
        trial = data.assign(y=outcome)
        mg.discover(trial, **SCREENING_ROLES, form="linear")
        ours = seconds(lambda trial=trial: mg.discover(trial, **SCREENING_ROLES, form="linear"), 5)
        with multiprocessing.Pool(1) as pool:
            try:
                peer = "statsmodels", pool.apply_async(statsmodels_search, [Input(trial, {})]).get(PATIENCE)
            except multiprocessing.TimeoutError:
                peer = "statsmodels, stopped unfinished", PATIENCE
        show(f"Discovery, 1,000 x 20, {kind} outcome", ours, *peer)


def _effects(rng, settings):
    import statsmodels.api as sm
    from statsmodels.stats.mediation import Mediation

    hiv = hiv_rows().rename(columns={"IC": "a", "SSC-W": "m", "SSC-F": "y"})
    hiv["TIME"] = hiv["TIME"].astype(str) + "th"
    ours = seconds(lambda: mg.mediate(hiv, **ROLES, baseline="TIME"))
    show("Effects, HIV", ours, "mediation, 2,500 draws, from 25", r_mediation(hiv, "ordinal", "ordinal", 2500, 25))
    jobs = jobs_trial(settings.data / "jobs.csv")
    in_mediation = r_mediation(jobs, "continuous", "binary")
    for form in ("adaptive", "linear"):
        ours = seconds(partial(mg.mediate, jobs, **ROLES, baseline=JOBS_BASELINE, form=form), 8)
        show(f"Effects, JOBS II, {form} form", ours, "mediation", in_mediation)
    terms = " + ".join(["a", *JOBS_BASELINE])
    outcome = sm.GLM.from_formula(f"y ~ m + {terms}", jobs, family=sm.families.Binomial())
    peer = Mediation(outcome, sm.OLS.from_formula(f"m ~ {terms}", jobs), "a", "m")
    show("The same", ours, "statsmodels `Mediation`, from 40", 100 * seconds(lambda: peer.fit(n_rep=40), 1))


def families(settings):
    """Times faster than mediation, on 1,000 rows."""
    kinds, rng = ("continuous", "binary", "count", "ordinal"), np.random.default_rng(settings.seed)
    header("Mediator \\ outcome", *kinds, "survival")

    def ratio(mediator, outcome):
        data, roles = family_trial(mediator, outcome, 1000, rng)
        try:
            theirs = r_mediation(data, mediator, outcome, made=15 if "ordinal" in (mediator, outcome) else 750)
        except subprocess.CalledProcessError:
            return "-"
        return theirs / seconds(lambda: mg.mediate(data, **roles), 2)

    for mediator in kinds:
        row(mediator, *(ratio(mediator, outcome) for outcome in (*kinds, "survival")))


def largest(settings):
    header("Task", "Time, s", "A tenth of the rows, s", "Times as long")
    rng = np.random.default_rng(settings.seed)

    def compare(task, call, inputs):
        call(inputs[0])
        small, large = (seconds(lambda each=each: call(each)) for each in inputs)
        row(task, large, small, large / small)

    trials = [family_trial("continuous", "binary", n, rng) for n in (10_000, 100_000)]
    compare("Effects, 100,000 rows", lambda trial: mg.mediate(trial[0], **trial[1]), trials)
    tables = [network_sample(200, n, 1, rng)[0] for n in (100_000, 1_000_000)]
    compare("Search, 200 variables x 1,000,000 rows", mg.search_loglinear, tables)
