"""Simulated trials with known effects, for the studies here, the benchmarks and the tests. Nothing calls medgraph."""

import numpy as np
import pandas as pd
from scipy.special import expit

MEDIATOR_TYPES = ("continuous", "binary", "ordinal", "nominal", "count")
OUTCOME_TYPES = (*MEDIATOR_TYPES, "survival")
HORIZON = 1.0
CUTS = np.array([-0.8, 0.4, 1.6])
WEIBULL_SHAPE = 1.3


def _probabilities(kind, eta):
    if kind == "binary":
        return np.stack([expit(0.3 - eta), expit(eta - 0.3)])
    if kind == "ordinal":
        return np.diff(expit(CUTS[:, None] - eta), axis=0, prepend=0, append=1)
    odds = np.exp(np.stack([0 * eta, 0.5 * eta - 0.3, eta - 0.5]))
    return odds / odds.sum(axis=0)


def draw(kind, eta, rng):
    """Values of one type, which rise with eta. Categories are coded from zero; a survival value is the event's time."""
    if kind == "continuous":
        return 0.6 * eta + rng.standard_normal(len(eta))
    if kind == "count":
        return rng.negative_binomial(3, 3 / (3 + np.exp(0.2 + 0.45 * eta)))
    if kind == "survival":
        return (rng.exponential(size=len(eta)) / np.exp(0.6 * eta - 0.8)) ** (1 / WEIBULL_SHAPE)
    return (np.cumsum(_probabilities(kind, eta), axis=0) < rng.random(len(eta))).sum(axis=0)


def mean_of(kind, eta):
    """The mean of each measure that medgraph reports, by its `level`."""
    if kind == "continuous":
        return {None: 0.6 * eta.mean()}
    if kind == "count":
        return {None: np.exp(0.2 + 0.45 * eta).mean()}
    if kind == "survival":
        rate = np.exp(0.6 * eta - 0.8)
        nodes, weights = np.polynomial.legendre.leggauss(12)
        alive = [np.exp(-rate * (HORIZON * (node + 1) / 2) ** WEIBULL_SHAPE).mean() for node in nodes]
        return {"rmst": weights @ alive * HORIZON / 2, "risk": 1 - np.exp(-rate * HORIZON**WEIBULL_SHAPE).mean()}
    shares = dict(enumerate(_probabilities(kind, eta).mean(axis=1)))
    return {1: shares[1]} if kind == "binary" else shares


def _mediator(kind, arm, z1, z2, rng):
    return draw(kind, 1.0 * arm + 0.5 * z1 - 0.3 * z2, rng)


def _outcome_eta(kind, arm, mediator, z1, z2):
    slope = {"continuous": 0.6, "binary": 1.1, "ordinal": 0.5, "nominal": 0.6, "count": 0.2}[kind]
    return 0.6 * arm + slope * mediator + 0.3 * z1 + 0.4 * z2 - 0.5


def family_trial(mediator, outcome, n, rng):
    """A trial with one mediator, and the arguments of `mediate` for it."""
    a, z1, z2 = rng.integers(0, 2, n), rng.standard_normal(n), rng.standard_normal(n)
    m = _mediator(mediator, a, z1, z2, rng)
    y = draw(outcome, _outcome_eta(mediator, a, m, z1, z2), rng)
    data = pd.DataFrame({"a": a, "z1": z1, "z2": z2, "m": m, "y": y})
    roles = {"treatment": "a", "mediator": "m", "outcome": "y", "baseline": ["z1", "z2"]}
    roles["types"] = {"m": mediator, "y": outcome}
    if outcome == "survival":
        censored = rng.uniform(0.3, 3, n)
        data = data.assign(t=np.minimum(y, censored), y=(y <= censored).astype(int))
        roles |= {"time": "t", "horizon": HORIZON}
    return data, roles


def family_truth(mediator, outcome, size=2_000_000):
    """The indirect, direct and total effect by level, from a large population whose two worlds share their noise."""
    z1, z2 = np.random.default_rng(0).standard_normal((2, size))
    values = [_mediator(mediator, arm, z1, z2, np.random.default_rng(1)) for arm in (0, 1)]
    means = [[mean_of(outcome, _outcome_eta(mediator, arm, m, z1, z2)) for m in values] for arm in (0, 1)]
    truth = {}
    for level in means[0][0]:
        (y00, y01), (y10, y11) = [[world[level] for world in row] for row in means]
        truth["nie", level] = (y01 - y00 + y11 - y10) / 2
        truth["nde", level] = (y10 - y00 + y11 - y01) / 2
        truth["total", level] = y11 - y00
    return truth


SCREENING_ROLES = {"treatment": "a", "outcome": "y", "baseline": ["z1", "z2"], "candidates": "all"}


def screening_trial(n, rng, noise=2, a=None, normal=None):
    """Two mediators (m1, m2), two side effects, a proxy of m1, a prognostic score, and pure noise.

    The indirect effects are 0.22 and 0.1925, and the direct effect 0.3. `normal` supplies the standard normal draws.
    """
    e = normal or (lambda: rng.standard_normal(n))
    a = rng.integers(0, 2, n) if a is None else a
    z1, z2, u = e(), e(), e()
    m1 = 0.55 * a + 0.5 * z1 + 0.5 * u + 0.8 * e()
    m2 = 0.55 * a + 0.4 * z2 + e()
    prognostic = 0.6 * u + 0.3 * z1 + 0.8 * e()
    return pd.DataFrame({
        "a": a, "z1": z1, "z2": z2, "m1": m1, "m2": m2,
        "side1": 0.6 * a + e(), "side2": 0.5 * a + 0.7 * u + 0.7 * e(),
        "proxy": 0.8 * m1 + 0.6 * e(), "prognostic": prognostic,
        **{f"noise{number}": e() for number in range(1, noise + 1)},
        "y": 0.3 * a + 0.4 * m1 + 0.35 * m2 + 0.4 * prognostic + 0.4 * z1 + e(),
    })  # fmt: skip


def network_sample(size, n, most_parents, rng, levels=3, chordal=False):
    """Rows from a random Bayesian network in which each variable leans towards its parents' levels, and its edges."""
    names, columns, edges = [f"v{place}" for place in range(size)], [], set()
    for place in range(size):
        parents = rng.choice(place, min(place, most_parents), replace=False).tolist() if place else []
        if chordal and place > 1:  # the two ends of an earlier edge
            parents = [names.index(name) for name in sorted(map(sorted, edges))[rng.integers(len(edges))]]
        edges |= {frozenset((names[parent], names[place])) for parent in parents}
        odds = np.ones((levels, n), np.float32)
        for parent in parents:
            odds[rng.permutation(levels)[columns[parent]], np.arange(n)] *= rng.uniform(2, 4)
        reached = np.cumsum(odds, axis=0)
        columns.append((reached[:-1] < rng.random(n) * reached[-1]).sum(axis=0))
    return pd.DataFrame(dict(zip(names, columns, strict=True)), copy=False), edges


def mixed_trial(n, size, rng, missing=0.0):
    """Candidates of every type in turn, and the arguments of `analyze`. `missing` is the share lost from each column.

    The first three are mediators, the next two side effects, and the next two prognostic. The rest share hidden causes.
    """
    a, (z1, z2, *causes) = rng.integers(0, 2, n), rng.standard_normal((6, n))
    kinds = {f"c{place}": MEDIATOR_TYPES[place % len(MEDIATOR_TYPES)] for place in range(size)}
    columns, y = {}, 0.3 * a + 0.4 * z1 + rng.standard_normal(n)
    for place, (name, kind) in enumerate(kinds.items()):
        eta = 0.9 * a * (place < 5) + 0.4 * z1 - 0.3 * z2 + 0.8 * causes[place % len(causes)] * (place > 6)
        values = draw(kind, eta, rng)
        y += 0.3 * values / values.std() * (place in (0, 1, 2, 5, 6))
        columns[name] = np.array(["low", "middle", "high"])[values] if kind == "nominal" else values
    data = pd.DataFrame({"a": a, "z1": z1, "z2": z2, **columns, "y": y})
    types = {name: kind for name, kind in kinds.items() if kind == "count"}
    return data.mask((rng.random(data.shape) < missing) & (data.columns != "a")), SCREENING_ROLES | {"types": types}
