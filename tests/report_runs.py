"""Small analyses of each design, for the tests of the page and the Word file."""

import numpy as np
import pandas as pd
from helpers import QUICK, ROLES, linear_trial

import medgraph as mg

LINEAR = QUICK | {"form": "linear", "randomized": True, "n_jobs": 1}


def eight_mediators():
    data, rng = linear_trial(600), np.random.default_rng(1)
    labels = {f"m{i}": f"Patient-reported self-efficacy subscale {i} at the twelve-week follow-up" for i in range(8)}
    for name in labels:
        data[name] = 0.7 * data["a"] + rng.standard_normal(len(data))
        data["y"] -= 0.3 * data[name]
    return mg.analyze(data, **ROLES | {"mediator": list(labels)}, labels=labels, **LINEAR)


def seven_levels():
    data = linear_trial(600, through=-0.5)
    return mg.analyze(data.assign(y=pd.qcut(data["y"], 7, labels=False)), **ROLES, types={"y": "ordinal"}, **LINEAR)


def survival():
    data = linear_trial(600)
    months = np.random.default_rng(1).exponential(30 * np.exp(0.4 * data["m"]))
    return mg.analyze(data.assign(y=1 * (months < 48), months=months.clip(max=48)), **ROLES, time="months", **LINEAR)


def subgroups():
    data = linear_trial(600).assign(sex=["female", "male"] * 300)
    return mg.analyze(data, **ROLES | {"baseline": ["z", "sex"]}, moderator="sex", **LINEAR)


def visits():
    first, later = linear_trial(600), linear_trial(600, seed=1)
    second = first.assign(m=0.5 * first["m"] + later["m"], y=0.5 * first["y"] + later["y"])
    data = pd.concat([first.assign(week=4), second.assign(week=8)]).rename_axis("id").reset_index()
    return mg.analyze(data, **ROLES, id="id", visit="week", **LINEAR)


def named():
    data = linear_trial(600, through=-0.5)
    return mg.analyze(data.assign(y=np.where(data["y"] > 0, "yes", "no")), **ROLES, **LINEAR)


DESIGNS = (named, eight_mediators, seven_levels, survival, subgroups, visits)
