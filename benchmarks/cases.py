"""Every public function and command, with an input of any size and something to set its time beside."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyreadstat
from design_trials import DESIGNS, auxiliary_trial, omics_array, plain_trial
from measuring import in_r, r_mediation, seconds
from statsmodels_twin import ordered_edges
from threadpoolctl import threadpool_limits
from trials import SCREENING_ROLES, family_trial, mixed_trial, network_sample, screening_trial

import medgraph as mg

WRITERS = {
    "csv": lambda data, file: data.to_csv(file, index=False),
    "xlsx": lambda data, file: data.to_excel(file, index=False),
    "sav": lambda data, file: pyreadstat.write_sav(data, str(file)),
    "parquet": lambda data, file: data.to_parquet(file),
}
READERS = {
    "csv": pd.read_csv,
    "xlsx": partial(pd.read_excel, engine="calamine"),
    "sav": pyreadstat.read_sav,
    "parquet": pd.read_parquet,
}


class Input(NamedTuple):
    data: pd.DataFrame
    arguments: dict
    file: object = None


class Case(NamedTuple):
    name: str
    command: str | None
    rows: int  # typically
    make: Callable  # (rows, rng) -> data, arguments
    prepare: Callable  # Input -> the call to time
    beside: str
    baseline: Callable  # Input -> seconds
    kind: str = "csv"


def calling(function, **more):
    return lambda given: partial(getattr(mg, function), given.data, **given.arguments, **more)


def after_mediate(function):
    return lambda given: partial(getattr(mg, function), mg.mediate(given.data, **given.arguments))


def timing(prepare, change=lambda given: given):
    return lambda given: seconds(prepare(change(given)), 4)


def with_arguments(**changes):
    return lambda given: given._replace(arguments=given.arguments | changes)


def sheet(n, rng):
    return mixed_trial(n, 16, rng, missing=0.02)[0].round(3), {}


def network(size, **arguments):
    return lambda n, rng: (network_sample(size, n, 2, rng, chordal=True)[0], arguments)


def screening(**arguments):
    return lambda n, rng: (screening_trial(n, rng, noise=14), arguments)


def cycle(n, rng):
    return network(6, generators=[[f"v{place}", f"v{(place + 1) % 6}"] for place in range(6)])(n, rng)


def one_mediator(n, rng):
    return family_trial("continuous", "binary", n, rng)


def gappy(make):
    def made(n, rng):
        data, arguments = make(n, rng)
        return data.mask((rng.random(data.shape) < 0.05) & (data.columns != "a")), arguments

    return made


def visits(make):
    """Four rows a participant, who keeps one arm."""

    def made(n, rng):
        data, arguments = make(n, rng)
        return data.assign(who=data.groupby("a").cumcount() // 4 * 2 + data["a"]), arguments | {"id": "who"}

    return made


def several(n, rng):
    data, arguments = mixed_trial(n, 7, rng)
    del arguments["candidates"]
    return data, arguments | {"mediator": ["c0", "c1", "c2"], "confounders": ["c5"], "types": {}}


def filled(given):
    """Complete data of the same size, for timing only."""
    return given._replace(data=given.data.ffill().bfill())


def without_id(given):
    return Input(given.data.drop(columns="who"), given.arguments | {"id": None})


def hc(given, score="aic"):
    return in_r("hc", given.data, score)["seconds"]


def statsmodels_search(given):
    with threadpool_limits(1):
        names = list(given.data.columns.drop(["a", "y", "z1", "z2"]))
        return seconds(lambda: ordered_edges(given.data, "a", "y", ["z1", "z2"], names), 1)


def first_mediator_in_r(given):
    data = given.data.rename(columns={"c0": "m"})[["a", "z1", "z2", "m", "y"]]
    return r_mediation(data, "continuous", "continuous", made=500)


def saving(given):
    """Few subsamples fill the same tables and figures as many."""
    result = mg.analyze(given.data, **given.arguments, replicates=10, progress=False)
    return partial(result.save, given.file.with_name("saved"))


def as_plain_trial(given):
    return Input(*plain_trial(len(given.data), np.random.default_rng(0)))


def array_product(given):
    values = given.data.filter(like="g").to_numpy()
    return seconds(lambda: values.T @ values[:, :20])


def reading_case(kind, rows):
    read = lambda given: partial(mg.read_data, given.file)  # noqa: E731
    bare = timing(lambda given: partial(READERS[kind], given.file))
    return Case(f"`read_data`, {kind}, 20 columns", "inspect", rows, sheet, read, "its bare reader", bare, kind)


def search_case(space, size):
    make = network(size, space=space)
    return Case(f"`search_loglinear`, {space}, {size} variables", "search", 5000, make, SEARCH, "bnlearn `hc`", hc)


def family_case(mediator, outcome):
    beside, baseline = (
        "mediation",
        lambda given: r_mediation(given.data, mediator, outcome, made=25 if outcome == "ordinal" else 500),
    )
    if outcome == "nominal":
        beside, baseline = "as ordinal", timing(MEDIATE, with_arguments(types={"m": "ordinal", "y": "ordinal"}))
    make = partial(family_trial, mediator, outcome)
    return Case(f"`mediate`, {mediator} to {outcome}", "mediate", 1000, make, MEDIATE, beside, baseline)


SEARCH, DISCOVER, MEDIATE = map(calling, ("search_loglinear", "discover", "mediate"))
STABILITY, ANALYZE = (calling(function, progress=False) for function in ("assess_stability", "analyze"))
ORDERED, HALVES = screening(**SCREENING_ROLES), {"fractions": 0.5, "replicates": 500}
# fmt: off
CASES = [
    *(reading_case(kind, rows) for kind, rows in {"csv": 20_000, "xlsx": 2000, "sav": 5000, "parquet": 20_000}.items()),
    Case("`inspect_data`, 20 columns", "inspect", 20_000, sheet, calling("inspect_data"),
         "pandas `describe`", timing(lambda given: partial(given.data.describe, include="all"))),
    Case("`fit_loglinear`, a cycle of 6", "fit", 5000, cycle, calling("fit_loglinear"),
         "R `loglin`", lambda given: in_r("cycle", given.data)["seconds"]),
    search_case("decomposable", 30), search_case("graphical", 8), search_case("hierarchical", 8),
    Case("`discover`, undirected, 12 categorical", "discover", 5000, network(12, treatment="v0"), DISCOVER,
         "bnlearn `hc`", hc),
    Case("`discover`, undirected, 24 numeric", "discover", 1000, screening(treatment="a"), DISCOVER,
         "bnlearn `hc`", lambda given: hc(given, "bic-g")),
    Case("`discover`, ordered, linear form, 20 candidates", "discover", 1000, ORDERED,
         calling("discover", form="linear"), "statsmodels", statsmodels_search),
    Case("`discover`, ordered, 20 candidates", "discover", 1000, ORDERED, DISCOVER,
         "linear form", timing(DISCOVER, with_arguments(form="linear"))),
    Case("The same, 5% missing", "discover", 1000, gappy(ORDERED), DISCOVER, "complete", timing(DISCOVER, filled)),
    Case("The same, with `id`", "discover", 1000, visits(ORDERED), DISCOVER, "no `id`", timing(DISCOVER, without_id)),
    Case("`discover`, no treatment, 24 numeric", "discover", 1000, screening(), DISCOVER,
         "bnlearn `hc`", lambda given: hc(given, "bic-g")),
    Case("`discover`, pre-screen of 25,000 columns", "discover", 200, omics_array, DISCOVER,
         "a NumPy product with 20 columns", array_product, "parquet"),
    Case("`assess_stability`, 500 halves, 12 categorical", "stability", 5000, network(12, treatment="v0", **HALVES),
         STABILITY, "bnlearn `boot.strength`", lambda given: in_r("boot", given.data, 500)["seconds"]),
    Case("`assess_stability`, 500 halves, ordered, linear form", "stability", 1000,
         screening(**SCREENING_ROLES, **HALVES, form="linear"),
         STABILITY, "statsmodels, from one", lambda given: 500 * statsmodels_search(Input(given.data[::2], {}))),
    Case("`assess_stability`, 500 halves, ordered", "stability", 1000, screening(**SCREENING_ROLES, **HALVES),
         STABILITY, "linear form", timing(STABILITY, with_arguments(form="linear"))),
    *(family_case(kind, kind) for kind in ("continuous", "binary", "ordinal", "nominal", "count")),
    family_case("continuous", "survival"),
    Case("`mediate`, three mediators and a confounder", "mediate", 1000, several, MEDIATE,
         "mediation, one mediator", first_mediator_in_r),
    Case("`mediate`, 5% missing", "mediate", 1000, gappy(one_mediator), MEDIATE, "complete", timing(MEDIATE, filled)),
    Case("`mediate`, with `id`", "mediate", 1000, visits(one_mediator), MEDIATE,
         "no `id`", timing(MEDIATE, without_id)),
    *(Case(f"`mediate`, {name}", "mediate", 1000, make, MEDIATE, "a plain trial", timing(MEDIATE, as_plain_trial))
      for name, make in DESIGNS.items()),
    Case("`mediate`, auxiliary columns", "mediate", 1000, auxiliary_trial, MEDIATE,
         "without them", timing(MEDIATE, with_arguments(auxiliary=None))),
    Case("`assess_sensitivity`", "sensitivity", 1000, one_mediator, after_mediate("assess_sensitivity"),
         "`mediate`", timing(MEDIATE)),
    Case("`assess_missingness`, 7 shifts", "missingness", 1000, gappy(one_mediator),
         after_mediate("assess_missingness"), "`mediate`", timing(MEDIATE)),
    Case("`analyze`, 10 mixed candidates", "run", 1000, lambda n, rng: mixed_trial(n, 10, rng), ANALYZE,
         "mediation, one mediator", first_mediator_in_r),
    Case("`analyze`, a named mediator", "run", 1000, one_mediator, ANALYZE, "`mediate`", timing(MEDIATE)),
    Case("`save`: report, figures and tables", None, 1000, lambda n, rng: mixed_trial(n, 10, rng), saving,
         "`analyze`", timing(ANALYZE)),
]
# fmt: on


def inputs_for(case, sizes, seed, folder):
    """The first rows of one data set, so that nothing but the size differs."""
    data, arguments = case.make(max(sizes), np.random.default_rng(seed))
    return [Input(data[:rows].copy(), arguments, folder / f"{rows}.{case.kind}") for rows in sizes]
