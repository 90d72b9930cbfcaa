"""How often a restated outcome is set aside, and how often a headline level's interval excludes a true zero."""

import numpy as np
import pandas as pd
from common import options, repeat, show

import medgraph as mg
from medgraph.gformula.effect_rows import excludes_zero, headline_rows
from medgraph.gformula.intervals import interval
from medgraph.study.building import build_study


def pairs(n, rng):
    """By name, a candidate and an outcome. Those named as mediators should be kept."""
    x, noise, before = rng.normal(size=(3, n))
    coin, slips = rng.random(n) < 0.5, rng.random(n) < 0.01
    rare, strong = rng.random(n) < 0.1, 0.9 * x + np.sqrt(0.19) * noise
    return before, {
        "cut": (x, x < -1.28),
        "cut, 1% errors": (x, (x < -1.28) ^ slips),
        "cut, ties": (np.round(2 * x), x < -1.1),
        "two cuts": (x, abs(x) > 1.3),
        "ordinal cuts": (x, np.digitize(x, [-1, 0, 1])),
        "copy of a binary, 1% errors": (coin ^ slips, coin),
        "binned": (np.digitize(x, [0.5]), x),
        "logged and rounded": (np.round(x / 3, 1), np.exp(x / 3)),
        "change, 1% errors": (np.where(slips, noise, x - before), x),
        "mediator, r 0.9": (x, strong),
        "mediator, r 0.9, ordinal outcome": (x, np.digitize(strong, [-1, 0, 1])),
        "binary mediator, r 0.9": (coin, 4.13 * coin + noise),
        "mediator, AUC 0.95": (2.33 * coin + noise, coin),
        "mediator, AUC 0.95, rare outcome": (2.33 * rare + noise, rare),
        "rounded mediator, AUC 0.95": (np.round(2.33 * coin + noise), coin),
        "binary mediator, AUC 0.95": (coin ^ (rng.random(n) < 0.05), coin),
        "U-shaped mediator": (x, abs(x) + 0.25 * noise > 0.8),
    }


def restatement(n, seed):
    before, cases = pairs(n, np.random.default_rng([n, seed]))
    roles = {"treatment": "a", "outcome": "y", "candidates": "m", "baseline": "before", "missing_codes": {"*": []}}
    for name, (m, y) in cases.items():
        if np.ptp(y * 1.0):
            study = build_study(pd.DataFrame({"a": np.arange(n) % 2, "before": before, "m": m, "y": y}), roles)
            reason = study.set_aside.get("m")
            is_aside = reason is not None and reason.kind == "restates_outcome"
            yield {"case": name, "n": n, "set aside": is_aside, "caution": bool(study.notes)}


def headline(kind, seed):
    rng, n = np.random.default_rng(seed), 500
    data = pd.DataFrame({"a": np.arange(n) % 2, "m": rng.normal(size=n), "y": rng.integers(10, size=n)})
    roles = {"treatment": "a", "mediator": "m", "outcome": "y", "types": {"y": kind}}
    effects = mg.mediate(data, **roles, draws=1000, seed=seed, n_jobs=1).computed
    estimate = effects.parts[0]
    total = next(headline_rows(effects.table, estimate, "1 vs 0").query("effect == 'total'").itertuples())
    lower, upper = interval(estimate.draws[total[1:9]], 0.95)
    return [{"outcome": kind, "widened": excludes_zero(total), "plain": lower * upper > 0, "level": total.interval}]


if __name__ == "__main__":
    settings = options(__doc__, 200)
    if not settings.only or "restatements" in settings.only:
        rows = [row for n in (40, 200, 1000) for row in repeat(lambda *given: list(restatement(*given)), settings, n)]
        show(pd.DataFrame(rows).groupby(["case", "n"]).mean().unstack(), "restatements")
    for kind in ("ordinal", "nominal"):
        if not settings.only or kind in settings.only:
            show(pd.DataFrame(repeat(headline, settings, kind)).groupby("outcome").mean(), f"headline_{kind}")
