"""What does discovery name when a study is not linear and additive? Each world is run under both forms."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import options, repeat, show
from scipy.special import expit
from trials import draw

import medgraph as mg

FORMS = ("linear", "adaptive")
ROLES = {"treatment": "a", "outcome": "y", "baseline": ["z", "w"], "candidates": "all"}


class World(NamedTuple):
    make: Callable  # (n, rng) -> data, further arguments
    asks: str  # whether "m" is "nominated" or "moved"
    is_true: bool


def start(n, rng, treated=0.5):
    """The arm, two covariates, and a source of normal noise."""
    z, w = rng.standard_normal((2, n))
    chance = treated(z) if callable(treated) else treated
    return (rng.random(n) < chance) * 1, z, w, lambda: rng.standard_normal(n)


def confounded(shared, outcome="continuous", mediator="continuous", covariate=None, lost=None, undirected=False):
    """Treatment moves m, which carries nothing. `shared(a, z, w)` lies behind both m and the outcome."""

    def make(n, rng):
        a, z, w, _ = start(n, rng)
        z = covariate(z) if covariate else z
        common, arguments = shared(a, z, w), {"types": {"m": mediator, "y": outcome}}
        m = draw(mediator, (0.6 * a + common) / 0.6, rng)
        # With a direct effect, the undirected method would nominate nothing whatever it found.
        y = draw(outcome, (0.3 * a * (not undirected) + common) / 0.6 - 0.5, rng)
        data = pd.DataFrame({"a": a, "z": z, "w": w, "m": m, "y": y})
        if outcome == "count":  # a rare 99 is a real count
            arguments["missing_codes"] = {"y": []}
        if outcome == "survival":
            data, arguments = data.assign(t=np.minimum(y, 2), y=(y < 2) * 1), {"time": "t"}
        if lost:
            data[lost] = data[lost].mask(rng.random(n) < 0.2)
        return data, arguments | ({"method": "undirected"} if undirected else {})

    return World(make, "nominated", False)


def parabola(a, z, w):
    return 0.3 * z + 0.4 * z**2


def later_confounder(n, rng):
    a, z, w, e = start(n, rng)
    later = 0.4 * a + e()
    m, y = 0.6 * a + 0.4 * later**2 + e(), 0.3 * a + 0.4 * later**2 + e()
    return pd.DataFrame({"a": a, "z": z, "w": w, "later": later, "m": m, "y": y}), {"confounders": ["later"]}


def ten_covariates(n, rng):
    a, z, w, e = start(n, rng)
    others = {f"x{number}": e() for number in range(8)}
    common = 0.3 * z**2 + 0.3 * others["x0"] ** 2 + 0.4 * w * others["x1"] + 0.2 * sum(others.values())
    data = pd.DataFrame({"a": a, "z": z, "w": w, **others, "m": 0.6 * a + common + e(), "y": 0.3 * a + common + e()})
    return data, {"baseline": ["z", "w", *others]}


def cohort(chance, curve):
    def make(n, rng):
        a, z, w, e = start(n, rng, chance)
        m = curve(z) + e()
        return pd.DataFrame({"a": a, "z": z, "w": w, "m": m, "y": 0.3 * a + 0.4 * m + e()}), {}

    return World(make, "moved", False)


def false_route(n, rng):
    a, z, w, e = start(n, rng)
    m, second = (0.6 * a + 0.4 * z**2 + e() for _ in range(2))
    data = pd.DataFrame({"a": a, "z": z, "w": w, "m": m, "second": second, "y": 0.4 * second + e()})
    return data, {"order": ["m", "second"]}


def proxy(scale, effect):
    """m is a noisy reading of what the true mediator does to the outcome."""

    def make(n, rng):
        a, z, w, e = start(n, rng)
        true = scale(0.6 * a + 0.3 * z + e())
        columns = {"true": true, "m": 0.4 * a + effect(true) + 0.7 * e(), "y": 0.3 * a + effect(true) + e()}
        return pd.DataFrame({"a": a, "z": z, "w": w, **columns}), {}

    return World(make, "nominated", False)


def unequal_spread(kind="continuous", method="ordered"):
    def make(n, rng):
        a, z, w, e = start(n, rng, 0.2)
        m = 0.4 * z + (1 + a) * e()
        m = np.digitize(m, [-2, -0.7, 0.7, 2]) if kind == "ordinal" else m
        return pd.DataFrame({"a": a, "z": z, "w": w, "m": m, "y": 0.4 * m + e()}), {"method": method}

    return World(make, "moved", False)


def mediated(effect, mediator=lambda a, e: 0.6 * (a - 0.5) + e, outcome="continuous", lost=False, method="ordered"):
    def make(n, rng):
        a, z, w, e = start(n, rng)
        m = mediator(a, e())
        y = draw(outcome, (effect(a, m) + 0.3 * z) / 0.6 - 0.5, rng)
        data = pd.DataFrame({"a": a, "z": z, "w": w, "m": m, "noise": e(), "y": y})
        return data.assign(m=data["m"].mask(lost & (rng.random(n) < 0.2))), {"method": method}

    return World(make, "nominated", True)


def u_shape(a, m):
    return 0.3 * m**2


WORLDS = {
    "curved covariate": confounded(parabola),
    "product of covariates": confounded(lambda a, z, w: 0.6 * z * w),
    "product of treatment and covariate": confounded(lambda a, z, w: 1.2 * (a - 0.5) * z),
    "skewed covariate, log effect": confounded(lambda a, z, w: 0.8 * np.log(z), covariate=np.exp),
    "skewed covariate, squared effect": confounded(lambda a, z, w: 0.2 * z**2, covariate=lambda z: np.exp(0.6 * z)),
    "ten covariates": World(ten_covariates, "nominated", False),
    "curved confounder after treatment": World(later_confounder, "nominated", False),
    **{
        f"curved covariate, {kind} outcome": confounded(parabola, kind)
        for kind in ("binary", "ordinal", "count", "survival")
    },
    "curved covariate, binary candidate": confounded(parabola, mediator="binary"),
    "curved covariate, 20% of it missing": confounded(parabola, lost="z"),
    "curved covariate, 20% of the candidate missing": confounded(parabola, lost="m"),
    "curved covariate, undirected": confounded(parabola, undirected=True),
    "product of covariates, undirected": confounded(lambda a, z, w: 0.6 * z * w, undirected=True),
    "false route in a declared order": World(false_route, "nominated", False),
    "proxy of a U-shaped mediator": proxy(lambda m: m, lambda m: 0.4 * m**2),
    "proxy of a skewed mediator": proxy(np.exp, lambda m: 0.6 * np.log(m)),
    "cohort, curved choice of treatment": cohort(lambda z: expit(0.6 * z**2 - 0.6), lambda z: 0.4 * z**2),
    "cohort, steep choice of treatment": cohort(lambda z: expit(2 * z), lambda z: 1.5 * np.tanh(2 * z)),
    "unequal arms and spread": unequal_spread(),
    "unequal arms and spread, ordinal": unequal_spread("ordinal"),
    "unequal arms and spread, undirected": unequal_spread(method="undirected"),
    "U-shaped link": mediated(u_shape),
    "U-shaped link, binary outcome": mediated(u_shape, outcome="binary"),
    "U-shaped link, 20% missing": mediated(u_shape, lost=True),
    "U-shaped link, undirected": mediated(u_shape, method="undirected"),
    "opposite slopes in the arms": mediated(lambda a, m: 0.8 * (a - 0.5) * m),
    "treatment changes only the spread": mediated(u_shape, lambda a, e: (1 + 0.6 * a) * e),
}


def says_yes(name, n, seed, form):
    world = WORLDS[name]
    data, arguments = world.make(n, np.random.default_rng([seed, n]))
    found = mg.discover(data, **ROLES | arguments, form=form, seed=seed)
    return "m" in found.mediators if world.asks == "nominated" else ("a", "m") in found.computed.finding.edges


def run(name, n, seed):
    return [(name, WORLDS[name].asks, WORLDS[name].is_true, n, form, says_yes(name, n, seed, form)) for form in FORMS]


if __name__ == "__main__":
    settings = options(__doc__, runs=300)
    names = [name for name in WORLDS if not settings.only or any(part in name for part in settings.only)]
    rows = [row for name in names for n in (300, 1000) for row in repeat(run, settings, name, n)]
    results = pd.DataFrame(rows, columns=["world", "m is", "truly", "n", "form", "share"])
    show(results.pivot_table("share", ["world", "m is", "truly"], ["n", "form"], sort=False), "rough_discovery")
    print(f"Simulation error is at most {0.5 / np.sqrt(settings.runs):.3f} (one SE).")
