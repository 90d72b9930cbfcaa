"""Studies that are not linear, additive and normal, with their true effects. Nothing calls medgraph.

Each is a function of one set of people, `p`, who carry their baseline and their own noise. It returns the mediator as a
function of the arm, and the outcome as a function of the arm and the mediator, so that any counterfactual can be had.
"""

from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

HORIZON, END = 2, 6
STUDIES, HARDER = {}, {}


def people(n, rng):
    """z and x are standard normal, and w is a fair coin. The e are normal noise, and the u uniform."""
    z, em, ey, em2 = rng.standard_normal((4, n))
    um, uy, ua, lost = rng.random((4, n))
    x = rng.standard_normal((8, n))
    return SimpleNamespace(z=z, w=rng.integers(0, 2, n), x=x, em=em, em2=em2, ey=ey, um=um, uy=uy, ua=ua, lost=lost)


def register(name, listing=STUDIES, chance=lambda p: 0.5, recorded=None, finish=None, **roles):
    """`chance` is that of being treated. With `recorded`, the outcome is a time, and that is how it is written down."""

    def add(laws):
        listing[name] = SimpleNamespace(laws=laws, chance=chance, recorded=recorded, finish=finish, roles=roles)

    return add


def usual_mediator(p):
    return lambda a: 0.5 * a + 0.4 * p.z + 0.2 * p.w + p.em


def bowl(p, depth, through):
    bend = 0.3 * p.z + depth * p.z**2
    return lambda a: 0.5 * a + bend + p.em, lambda a, m: 0.3 * a + through * m + bend + p.ey


register("linear")(lambda p: (usual_mediator(p), lambda a, m: 0.3 * a + 0.4 * m + 0.4 * p.z + 0.2 * p.w + p.ey))
register("interaction")(lambda p: (usual_mediator(p), lambda a, m: 0.2 * a + (0.15 + 0.5 * a) * m + 0.4 * p.z + p.ey))
register("curved covariate, no mediation")(lambda p: bowl(p, 0.4, through=0))
register("curved covariate")(lambda p: bowl(p, 0.4, through=0.3))


@register("skewed mediator, log effect")
def _(p):
    return lambda a: np.exp(0.5 * a + 0.3 * p.z + 0.9 * p.em), lambda a, m: 0.2 * a + 0.5 * np.log(m) + 0.3 * p.z + p.ey


@register("skewed mediator, binary outcome")
def _(p):
    def outcome(a, m):
        return (p.uy < expit(0.9 * np.log(m) - 0.2 * a + 0.3 * p.z - 1)).astype(int)

    return lambda a: np.exp(0.3 * p.z - 0.6 * a + 0.9 * p.em), outcome


@register("mostly zeros")
def _(p):
    def mediator(a):
        return np.where(p.um < expit(a + 0.3 * p.z - 0.8), np.exp(1 + 0.8 * p.em), 0)

    return mediator, lambda a, m: 0.2 * a + 0.6 * np.log1p(m) + 0.3 * p.z + p.ey


@register("unequal arms and spread", chance=lambda p: 0.2)
def _(p):
    return lambda a: 0.6 * a + 0.4 * p.z + (1 + a) * p.em, lambda a, m: 0.3 * a + 0.4 * (m + p.z) + (1 + a) * p.ey


register("skewed costs")(
    lambda p: (usual_mediator(p), lambda a, m: np.exp(0.2 * a + 0.35 * m + 0.3 * p.z + 0.7 * p.ey))
)
register("cohort, curved confounding", chance=lambda p: expit(0.5 * p.z**2 + 0.4 * p.z - 0.6))(
    lambda p: bowl(p, 0.3, 0.3)
)


@register("ceiling")
def _(p):
    def scale(score):
        return np.round(score).clip(0, 10)

    return lambda a: scale(7 + 1.5 * a + p.z + 2.5 * p.em), lambda a, m: scale(2 + 0.5 * a + 0.7 * m + p.z + 2 * p.ey)


@register("mediation in one sex")
def _(p):
    return lambda a: a * p.w + 0.4 * p.z + p.em, lambda a, m: 0.2 * a + (0.1 + 0.6 * p.w) * m + 0.4 * p.z + p.ey


register("threshold")(lambda p: (usual_mediator(p), lambda a, m: 0.2 * a + 1.2 * (m > 0) + 0.4 * p.z + p.ey))


@register("crossing hazards", recorded=np.positive)
def _(p):
    def time(a, m):
        """Treatment multiplies the hazard by 1.8 until time 1, and by 0.4 after it."""
        untreated = -np.log(p.uy) / (0.3 * np.exp(-0.4 * m))
        return np.where(a, np.maximum(untreated / 1.8, 1 + (untreated - 1.8) / 0.4), untreated)

    return usual_mediator(p), time


register("yearly visits", recorded=np.ceil)(
    lambda p: (usual_mediator(p), lambda a, m: -4 * np.log(p.uy) * np.exp(0.3 * a + 0.5 * m))
)


# These six test the method, so do not tune it to them.
COVARIATES = [f"x{number}" for number in range(8)]


@register(
    "ten covariates, a cohort",
    HARDER,
    chance=lambda p: expit(0.4 * p.x[0] + 0.4 * np.abs(p.x[1]) + 0.3 * p.x[2] * p.x[3] - 0.4),
    finish=lambda data, p, rng: data.assign(**dict(zip(COVARIATES, p.x, strict=True))),
    baseline=["z", "w", *COVARIATES],
)
def _(p):
    shared = 0.3 * p.x[0] + 0.5 * np.abs(p.x[1]) + 0.3 * p.x[2] * p.x[3] + 0.4 * np.sin(1.5 * p.x[4]) + 0.2 * p.z
    return lambda a: 0.5 * a + shared + p.em, lambda a, m: 0.3 * a + (0.3 + 0.15 * p.x[5]) * m + shared + p.ey


@register("two mediators, a skewed and a bounded", HARDER)
def _(p):
    def mediators(a):
        first = np.exp(0.4 * a + 0.3 * p.z + 0.7 * p.em)
        return {"m1": first, "m2": 100 * expit(0.5 * a + 0.5 * np.log(first) + p.em2)}

    return mediators, lambda a, m: 0.2 * a + np.sqrt(m["m1"]) * (0.4 + m["m2"] / 100) + 0.3 * p.z**2 + p.ey


@register("ordinal mediator and outcome, odds not proportional", HARDER)
def _(p):
    def mediator(a):
        return np.digitize(0.5 * a + 0.3 * p.z**2 + (1 + 0.6 * a) * p.em, [-0.8, 0, 0.8, 1.6])

    def outcome(a, m):
        return np.digitize(0.3 * a + np.array([0, 0.1, 0.2, 0.9, 1.2])[m] + 0.3 * p.z**2 + p.ey, [0.3, 1.4])

    return mediator, outcome


@register("counts with extra zeros", HARDER, types={"m": "count", "y": "count"})
def _(p):
    def mediator(a):
        return stats.poisson.ppf(p.um, np.exp(1 + 0.3 * a + 0.3 * p.z)) * (p.em < 0.2 + 0.4 * a)

    return mediator, lambda a, m: stats.poisson.ppf(p.uy, (1 + m) ** 0.5 * np.exp(0.2 * a + 0.2 * p.z)) * (p.ey < 0.7)


def lose_mediator_and_covariate(data, p, rng):
    """About a quarter of the mediator, more where the outcome is high, and a tenth of the covariate."""
    high = (data["y"] - data["y"].mean()) / data["y"].std()
    return data.assign(
        m=data["m"].mask(p.lost < expit(0.6 * high - 1.2)), z=data["z"].mask(rng.random(len(data)) < 0.1)
    )


@register("U-shaped effect, missing values", HARDER, finish=lose_mediator_and_covariate)
def _(p):
    return lambda a: 0.7 * a + 0.3 * p.z**2 + p.em, lambda a, m: 0.2 * a + 0.25 * m**2 + 0.3 * p.z**2 + p.ey


@register("late benefit, skewed mediator, half-yearly visits", HARDER, recorded=lambda time: np.ceil(2 * time) / 2)
def _(p):
    def time(a, m):
        """A rising hazard, which treatment cuts to a third from time 1."""
        untreated = np.sqrt(-np.log(p.uy) / (0.12 * m**0.6 * np.exp(0.2 * p.z**2)))
        return np.where(a & (untreated > 1), np.sqrt(1 + 3 * np.maximum(untreated**2 - 1, 0)), untreated)

    return lambda a: np.exp(0.3 * p.z - 0.5 * a + 0.8 * p.em), time


def observe(design, n, rng):
    """A data set, and the arguments of `mediate` for it."""
    p = people(n, rng)
    mediator, outcome = design.laws(p)
    arm = (p.ua < design.chance(p)).astype(int)
    values = mediator(arm)
    mediators = values if isinstance(values, dict) else {"m": values}
    data = pd.DataFrame({"a": arm, "z": p.z, "w": p.w, **mediators, "y": outcome(arm, values)})
    roles = {"treatment": "a", "mediator": list(mediators), "outcome": "y", "baseline": ["z", "w"]}
    if design.recorded:
        data = data.assign(time=design.recorded(data["y"].clip(upper=END)), y=(data["y"] <= END).astype(int))
        roles |= {"time": "time", "horizon": HORIZON}
    return design.finish(data, p, rng) if design.finish else data, roles | design.roles


def truth(design, size=1_000_000):
    """By effect and level. A time's effects are on the risk by the horizon, and an ordinal outcome's on each level."""
    mediator, outcome = design.laws(people(size, np.random.default_rng(0)))
    values = [mediator(arm) for arm in (0, 1)]
    outcomes = np.array([[outcome(arm, each) for each in values] for arm in (0, 1)])
    if design.recorded:
        measures = {"risk": outcomes <= HORIZON}
    elif outcomes.dtype.kind == "i" and outcomes.max() < 7:
        levels = range(outcomes.max() + 1)
        measures = {level: outcomes == level for level in (levels if len(levels) > 2 else [1])}
    else:
        measures = {None: outcomes}
    effects = {}
    for level, measure in measures.items():
        (y00, y01), (y10, y11) = measure.mean(axis=2)
        indirect = (y01 - y00 + y11 - y10) / 2
        own = {"nie": indirect, "nie_treated": y11 - y10, "nde": y11 - y00 - indirect, "total": y11 - y00}
        effects |= {(effect, level): value for effect, value in own.items()}
    return effects
