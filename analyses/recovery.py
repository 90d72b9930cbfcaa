"""How often does each rule name exactly the true mediators?"""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from common import options, repeat, show
from scipy import stats
from scipy.special import expit
from trials import SCREENING_ROLES, screening_trial

import medgraph as mg

TRUE = {"m1", "m2"}
BASELINE = SCREENING_ROLES["baseline"]


def measured(data):
    return [name for name in data if name not in ("a", "y", *BASELINE)]


def binned(data, bins, names):
    return data.assign(
        **{
            name: pd.qcut(data[name], bins, labels=False, duplicates="drop")
            for name in names
            if data[name].nunique() > bins
        }
    )


def design_trial(n, rng):
    return screening_trial(n, rng), {}, TRUE


def binary_outcome(n, rng):
    data = screening_trial(n, rng)
    return data.assign(y=(data["y"] > 0.35).astype(int)), {}, TRUE


def all_ordinal(n, rng):
    """Five-point scales. Everything downstream depends on the score as recorded, so the true set is still m1 and m2."""

    def scale(latent):
        return np.digitize(latent, [-1.0, -0.2, 0.6, 1.4])

    def centred(score):
        return 0.8 * (score - 2)

    a, (z1, z2, u), e = rng.integers(0, 2, n), rng.standard_normal((3, n)), lambda: rng.standard_normal(n)
    z1, z2 = scale(z1), scale(z2)
    m1, m2 = scale(0.55 * a + 0.5 * centred(z1) + 0.5 * u + 0.8 * e()), scale(0.55 * a + 0.4 * centred(z2) + e())
    prognostic = scale(0.6 * u + 0.3 * centred(z1) + 0.8 * e())
    y = 0.3 * a + 0.4 * centred(m1) + 0.35 * centred(m2) + 0.4 * centred(prognostic) + 0.4 * centred(z1) + e()
    others = {
        "side1": 0.6 * a + e(),
        "side2": 0.5 * a + 0.7 * u + 0.7 * e(),
        "proxy": 0.8 * centred(m1) + 0.6 * e(),
        "noise1": e(),
        "noise2": e(),
        "y": y,
    }
    scores = {"a": a, "z1": z1, "z2": z2, "m1": m1, "m2": m2, "prognostic": prognostic}
    return pd.DataFrame(scores | {name: scale(values) for name, values in others.items()}), {}, TRUE


def serial_chain(n, rng):
    """m1 reaches the outcome only through the later m2."""
    data = screening_trial(n, rng)
    later = data["m2"] + 0.5 * data["m1"]
    data = data.assign(m2=later, y=data["y"] - 0.4 * data["m1"] + 0.35 * (later - data["m2"]))
    first = ["m1", "side1", "prognostic", "noise1"]
    return data, {"order": [first, [name for name in measured(data) if name not in first]]}, TRUE


def three_arms(n, rng):
    arm = rng.integers(0, 3, n)
    return screening_trial(n, rng, a=np.array([0, 0.7, 1.3])[arm]).assign(a=arm), {}, TRUE


def skewed_mediator(n, rng):
    data = screening_trial(n, rng)
    skewed = 1.5 * np.exp(0.5 * data["m2"])
    return data.assign(m2=skewed, y=data["y"] + 0.35 * (skewed - data["m2"])), {}, TRUE


def baseline_confounding(n, rng):
    z1 = rng.standard_normal(n)
    pending = [z1]
    data = screening_trial(
        n,
        rng,
        a=(rng.random(n) < expit(z1)).astype(int),
        normal=lambda: pending.pop() if pending else rng.standard_normal(n),
    )
    return data, {}, TRUE


def no_mediator(n, rng):
    data = screening_trial(n, rng)
    return data.assign(y=data["y"] - 0.4 * data["m1"] - 0.35 * data["m2"]), {}, set()


def thousand_candidates(n, rng):
    return screening_trial(n, rng, noise=994), {}, TRUE


SCENARIOS = [
    (design_trial, (300, 1000, 5000)),
    *((scenario, (300, 1000)) for scenario in (binary_outcome, all_ordinal, serial_chain, three_arms, skewed_mediator)),
    *((scenario, (300, 1000)) for scenario in (baseline_confounding, no_mediator)),
    (thousand_candidates, (300,)),
]


def p_values(response, adjusted, tested):
    """Of the tested columns jointly, and of each: by logistic regression for a yes/no response, else least squares."""
    matrix = np.column_stack([adjusted, tested])
    if len(np.unique(response)) == 2:
        return None, sm.Logit(response, matrix).fit(disp=0).pvalues[adjusted.shape[1] :]
    inverse = np.linalg.inv(matrix.T @ matrix)
    estimate = inverse @ (matrix.T @ response)
    df, own = len(response) - matrix.shape[1], slice(adjusted.shape[1], None)
    covariance = inverse[own, own] * np.square(response - matrix @ estimate).sum() / df
    joint = estimate[own] @ np.linalg.solve(covariance, estimate[own]) / len(covariance)
    return stats.f.sf(joint, len(covariance), df), stats.f.sf(estimate[own] ** 2 / np.diag(covariance), 1, df)


def by_tests(data):
    """Both paths at p < 0.05: with one candidate at a time in the outcome's model, and with all of them."""
    names, y = measured(data), data["y"].to_numpy(float)
    values = data[names].to_numpy(float)
    baseline, arms = (
        np.column_stack([np.ones(len(data)), data[BASELINE]]),
        pd.get_dummies(data["a"], drop_first=True).to_numpy(float),
    )
    adjusted = np.column_stack([baseline, arms])
    moved = [place for place in range(len(names)) if p_values(values[:, place], baseline, arms)[0] < 0.05]
    alone = {names[place] for place in moved if p_values(y, adjusted, values[:, place])[1][0] < 0.05}
    if len(names) >= len(data):
        return alone, None
    together = p_values(y, adjusted, values)[1]
    return alone, {names[place] for place in moved if together[place] < 0.05}


def run(scenario, n, seed):
    data, order, truth = scenario(n, np.random.default_rng([seed, n]))
    roles = SCREENING_ROLES | order
    named = {"medgraph": set(mg.discover(data, **roles).mediators)}
    named["linear form"] = set(mg.discover(data, **roles, form="linear").mediators)
    named["one at a time"], named["all in one model"] = by_tests(data)
    if data.shape[1] < n:  # AIC and the undirected search keep hundreds of false links beyond that
        tertiles = binned(data, 3, data.columns)
        graph = mg.discover(tertiles, **SCREENING_ROLES, method="undirected").graph
        named["undirected, tertiles"] = set(graph["a"]) - {"y", *BASELINE}
        named["ordered, tertiles, AIC"] = set(mg.discover(tertiles, **roles, criterion="aic", form="linear").mediators)
        named["ordered, AIC"] = set(mg.discover(data, **roles, criterion="aic", form="linear").mediators)
    label = scenario.__name__.replace("_", " ")
    return [(label, n, rule, found == truth) for rule, found in named.items() if found is not None]


if __name__ == "__main__":
    settings = options(__doc__, runs=300)
    rows = [
        row
        for scenario, sizes in SCENARIOS
        if not settings.only or scenario.__name__ in settings.only
        for n in sizes
        for row in repeat(run, settings, scenario, n)
    ]
    results = pd.DataFrame(rows, columns=["scenario", "n", "rule", "exact"])
    show(results.pivot_table("exact", ["scenario", "n"], "rule", sort=False), "recovery")
    print(f"Simulation error is at most {0.5 / np.sqrt(settings.runs):.3f} (one SE).")
