"""A trial of any size for each design, with its arguments. Its first rows are a smaller trial of the same kind."""

import numpy as np
from omics import ROLES, simulated_array
from trials import draw, family_trial


def plain_trial(n, rng):
    return family_trial("continuous", "continuous", n, rng)


def _assigned(arm, group, rng):
    """With the arms given, and a random effect of each group on the mediator and the outcome."""
    data, arguments = plain_trial(len(arm), rng)
    moved, shared = 0.6 * (arm - data["a"]), rng.normal(0, 0.4, (2, group.max() + 1))[:, group]
    return data.assign(a=arm, m=data["m"] + moved + shared[0], y=data["y"] + moved + shared[1], group=group), arguments


def moderated(n, rng):
    data, arguments = plain_trial(n, rng)
    return data.assign(m=data["m"] + 0.3 * data["a"] * data["z1"]), arguments | {"moderator": "z1"}


def survey(n, rng):
    data, arguments = _assigned(rng.integers(0, 2, n), np.arange(n) // 10, rng)
    data = data.assign(stratum=data["group"] % 4, weight=rng.lognormal(0, 0.5, n))
    return data, arguments | {"cluster": "group", "strata": "stratum", "weights": "weight"}


def clusters(n, rng):
    group = np.arange(n) // 10
    data, arguments = _assigned(group % 2, group, rng)
    return data, arguments | {"cluster": "group"}


def competing_events(n, rng):
    data, arguments = family_trial("continuous", "survival", n, rng)
    death = draw("survival", -0.3 * data["m"].to_numpy() - 0.5, rng)
    status = np.where(death < data["t"], "death", np.where(data["y"], "relapse", "alive"))
    data = data.assign(y=status, t=np.minimum(data["t"], death))
    return data, arguments | {"event": "relapse", "censored": "alive", "types": {}}


def four_visits(n, rng):
    person, visit = np.divmod(np.arange(n), 4)
    data, arguments = _assigned(person % 2, person, rng)
    baseline = {name: data[name].to_numpy()[4 * person] for name in arguments["baseline"]}
    return data.assign(visit=visit, **baseline), arguments | {"id": "group", "visit": "visit"}


def crossover(n, rng):
    person, period = np.divmod(np.arange(n), 2)
    data, arguments = _assigned((person + period) % 2, person, rng)
    return data.assign(period=period), arguments | {"id": "group", "visit": "period"}


def chain(n, rng):
    data, arguments = plain_trial(n, rng)
    later = 0.4 * data["m"] + 0.3 * data["a"] + rng.standard_normal(n)
    data = data.assign(later=later, y=data["y"] + 0.4 * later)
    return data, arguments | {"mediator": ["m", "later"], "order": [["m"], ["later"]]}


def unreliable(n, rng):
    data, arguments = plain_trial(n, rng)
    return data.assign(m=data["m"] + 0.55 * rng.standard_normal(n)), arguments | {"reliability": 0.8}


def auxiliary_trial(n, rng):
    data, arguments = plain_trial(n, rng)
    interim = {f"interim{visit}": data["y"] + rng.standard_normal(n) for visit in (1, 2, 3)}
    return data.assign(**interim, y=data["y"].mask(rng.random(n) < 0.2)), arguments | {"auxiliary": list(interim)}


def omics_array(n, rng):
    return simulated_array(n, 25_000, np.float32, rng)[1], ROLES


DESIGNS = {
    "a continuous moderator": moderated,
    "weights, strata and clusters": survey,
    "randomised clusters": clusters,
    "competing events": competing_events,
    "four visits": four_visits,
    "a crossover": crossover,
    "single paths": chain,
    "a reliability": unreliable,
}
