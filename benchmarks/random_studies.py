"""Ordinary studies, drawn at random. Nothing here calls medgraph, and no study is left out for being slow.

The distribution, in which every choice is uniform unless it says otherwise:

- Rows: 100 to 5,000, log-uniform.
- Design: one of `DESIGNS`. A third of the studies have a second one, from those that can go with the first.
- Candidates: 1 to 12 true mediators, and 0 to 10 others, of which a third are side effects and the rest noise.
- Families: any of `FAMILIES` for the outcome, or survival. In half of the studies the candidates share one family, and
  in the others each has its own. The undirected method gets categories only, and a reliability a continuous mediator.
- Baseline: 1 to 5 covariates, continuous and binary in turn. A quarter of the studies also have a factor of sites, from
  3 up to 150, or as many as leave ten people, or four randomised clusters, to a site.
- Treatment: randomised in half of the studies, and in the others confounded by the first covariate.
- Shape: in a quarter, the first covariate's effect is curved and the first mediator's differs between arms.
- Missing values: in half, 1% to 10% of each candidate, confounder and outcome, and of the first covariate.
- Rows of one person: 2 to 6, or as many as leave 50 people. With visits, a twentieth drop out after each.
"""

import numpy as np
import pandas as pd
from trials import draw

CATEGORIES = ("binary", "ordinal", "nominal")
FAMILIES = ("continuous", "skewed", "bounded", "count", *CATEGORIES)
DESIGNS = (
    "plain", "named mediators", "several outcomes", "three arms", "dose", "moderator", "survey", "clusters",
    "repeated rows", "crossover", "visits", "competing events", "order", "confounders", "reliability", "undirected",
    "no treatment",
)  # fmt: skip
SEVERAL_ROWS = {"repeated rows", "crossover", "visits"}
# A study has at most one design from each of these.
RIVALS = (
    SEVERAL_ROWS,
    {"three arms", "dose"},
    {"survey", "clusters"},
    {"crossover", "clusters"},
    {"visits", "competing events", "undirected"},
    *({"undirected", other} for other in ("named mediators", "dose", "order", "reliability")),
    *({"no treatment", other} for other in set(DESIGNS) - {"no treatment", "survey", "repeated rows"}),
)


def random_study(seed, number):
    """The data, the arguments of `analyze`, and a short description."""
    study = RandomStudy(np.random.default_rng([seed, number]))
    return study.table(), study.arguments, study.description


def _designs(rng):
    first = DESIGNS[rng.integers(len(DESIGNS))]
    barred = {first, "plain"}.union(*(rivals for rivals in RIVALS if first in rivals))
    others = [design for design in DESIGNS if design not in barred]
    return [first, others[rng.integers(len(others))]] if first != "plain" and rng.random() < 1 / 3 else [first]


def _values(family, eta, rng):
    if family == "skewed":
        return np.exp(0.6 * draw("continuous", eta, rng))
    if family == "bounded":  # a score with a floor and a ceiling
        return np.clip(np.round(20 + 7 * draw("continuous", eta, rng)), 0, 30)
    return draw(family, eta, rng)


def _standardised(values):
    return (values - values.mean()) / values.std()


class RandomStudy:
    """Drawn in causal order. Each step adds its columns, and the arguments that name them."""

    def __init__(self, rng):
        self.rng, self.designs = rng, _designs(rng)
        self.columns, self.arguments, self.families = {}, {}, {}
        self.is_curved = rng.random() < 0.25
        self.missing_share = rng.uniform(0.01, 0.1) * (rng.random() < 0.5)
        self._draw_people()
        self._draw_baseline()
        self._draw_treatment()
        self._draw_candidates()
        self._draw_outcomes()
        self.arguments["types"] = {name: "count" for name, family in self.families.items() if family == "count"}
        if "undirected" in self.designs:
            self.arguments["method"] = "undirected"
        if "no treatment" in self.designs:
            kept = {"baseline", "types", "id", "weights", "strata", "cluster"}
            self.arguments = {name: value for name, value in self.arguments.items() if name in kept}

    def _between(self, least, most):
        return int(self.rng.integers(least, max(least, most) + 1))

    def _family(self, *more):
        return str(self.rng.choice(CATEGORIES if "undirected" in self.designs else FAMILIES + more))

    def _draw_people(self):
        rows = round(100 * 50 ** self.rng.random())
        self.rows_each = self._between(2, min(6, rows // 50)) if SEVERAL_ROWS & set(self.designs) else 1
        self.n_people = rows // self.rows_each
        self.n_rows = self.n_people * self.rows_each
        self.person, self.occasion = np.divmod(np.arange(self.n_rows), self.rows_each)
        self.groups = []  # the rows of each share a random effect in every variable
        self.assigned = self.person  # what gets one treatment
        self.is_seen = np.ones(self.n_rows, bool)
        if self.rows_each > 1:
            self._add_role("id", "person", self.person)
            self.groups.append(self.person)
        if {"crossover", "visits"} & set(self.designs):
            self._add_role("visit", "visit", self.occasion + 1)
        if "visits" in self.designs:
            self.is_seen = self.occasion < self.rng.geometric(0.05, self.n_people)[self.person]
        if {"survey", "clusters"} & set(self.designs):
            n_clusters = self._between(12, min(200, self.n_people // 5))
            cluster = self.person % n_clusters
            self._add_role("cluster", "cluster", cluster)
            self.groups.append(cluster)
            if "clusters" in self.designs:
                self.assigned = cluster
            else:
                self._add_role("strata", "stratum", cluster % self._between(2, n_clusters // 4))
                self._add_role("weights", "weight", self.rng.lognormal(0, 0.5, self.n_people)[self.person])

    def _add_role(self, role, name, values):
        self.arguments[role], self.columns[name] = name, values

    def _draw_baseline(self):
        rng, names = self.rng, [f"z{place + 1}" for place in range(self._between(1, 5))]
        for place, name in enumerate(names):
            values = rng.standard_normal(self.n_people)[self.person]
            self.columns[name] = 1 * (values > 0) if place % 2 or "undirected" in self.designs else values
        self.covariates = np.array([_standardised(self.columns[name]) for name in names])
        self.n_sites = 0
        if rng.random() < 0.25:
            room = (self.assigned.max() + 1) // (4 if "clusters" in self.designs else 10)
            self.n_sites = self._between(3, min(150, room))
            site = rng.permutation(self.assigned.max() + 1)[self.assigned] % self.n_sites
            self.columns["site"] = [f"site {number + 1}" for number in site]
            self.groups.append(site)
            names.append("site")
        self.arguments["baseline"], self.moderation = names, 1
        if "moderator" in self.designs:
            values = rng.standard_normal(self.n_people)[self.person]
            is_binary = rng.random() < 0.5 or "undirected" in self.designs
            self._add_role("moderator", "w", 1 * (values > 0) if is_binary else values)
            self.moderation = 1 + 0.4 * _standardised(self.columns["w"])

    def _draw_treatment(self):
        """`exposure` runs from 0 in the control arm to 1 in the last."""
        rng, n_units = self.rng, self.assigned.max() + 1
        is_randomized = bool(rng.random() < 0.5) or bool({"clusters", "crossover"} & set(self.designs))
        leaning = rng.standard_normal(n_units)
        if not is_randomized:
            leaning += 0.5 * self.covariates[0][:: self.rows_each]
        step = self.occasion * ("crossover" in self.designs)
        if "dose" in self.designs:
            doses = leaning[self.assigned] + rng.standard_normal(self.n_rows) * ("crossover" in self.designs)
            values, self.exposure = 10 + 2 * doses, 0.5 + doses / 2
        else:
            n_arms = 3 if "three arms" in self.designs else 2
            values = ((leaning.argsort().argsort() * n_arms // n_units)[self.assigned] + step) % n_arms
            self.exposure = values / (n_arms - 1)
        self._add_role("treatment", "a", values)
        self.arguments["randomized"] = is_randomized

    def _background(self):
        """What the covariates and the groups add to one variable's linear predictor."""
        eta = self.rng.normal(0, 0.3, len(self.covariates)) @ self.covariates
        eta += 0.2 * (self.covariates[0] ** 2 - 1) * self.is_curved
        return eta + sum(self.rng.normal(0, 0.4, group.max() + 1)[group] for group in self.groups)

    def _measure(self, name, family, eta):
        """Gives the new column in SDs, as it acts on later ones. Unbounded, a chain of counts would overflow."""
        self.families[name], self.columns[name] = family, _values(family, eta + self._background(), self.rng)
        return np.clip(_standardised(self.columns[name]), -4, 4)

    def _draw_candidates(self):
        rng, shared = self.rng, self._family() if self.rng.random() < 0.5 else None
        self.mediators = [f"m{place + 1}" for place in range(self._between(1, 12))]
        self.others = [f"x{place + 1}" for place in range(self._between(0, 10))]
        confounding, self.carried = np.zeros(self.n_rows), np.zeros(self.n_rows)
        if "confounders" in self.designs:
            self.arguments["confounders"] = [f"c{place + 1}" for place in range(self._between(1, 2))]
            for name in self.arguments["confounders"]:
                confounding += 0.3 * self._measure(name, self._family(), 0.8 * self.exposure)
        earlier = 0
        for name in self.mediators:
            has_error = "reliability" in self.designs and name == "m1"
            eta = rng.uniform(0.7, 1.3) * self.exposure * self.moderation + confounding + 0.4 * earlier
            values = self._measure(name, "continuous" if has_error else shared or self._family(), eta)
            interaction = 0.2 * self.exposure * (self.is_curved and name == "m1")
            self.carried += (rng.uniform(0.3, 0.6) + interaction) * values
            earlier = values * ("order" in self.designs)
            if has_error:
                self.columns[name] = values + 0.5 * rng.standard_normal(self.n_rows)
                self.arguments["reliability"] = {name: 0.8}
        self.carried += confounding
        for name in self.others:
            self._measure(name, shared or self._family(), self.exposure * (rng.random() < 1 / 3))
        if "named mediators" in self.designs:
            self.arguments["mediator"] = self.mediators
        else:
            self.arguments["candidates"] = self.mediators + self.others
        if "order" in self.designs:
            self.arguments["order"] = [[name] for name in self.mediators]
            if self.others and "candidates" in self.arguments:
                self.arguments["order"].append(self.others)

    def _draw_outcomes(self):
        eta = 0.4 * self.exposure + self.carried
        family = "survival" if "competing events" in self.designs else self._family("survival")
        if family == "survival" and "no treatment" in self.designs:
            family = self._family()
        if family == "survival":
            self._draw_survival(eta + self._background())
        else:
            self._measure("y", family, eta)
        self.arguments["outcome"] = ["y"]
        if "several outcomes" in self.designs:
            for name in ("y2", "y3")[: self._between(1, 2)]:
                self._measure(name, self._family(), eta)
                self.arguments["outcome"].append(name)
            self.arguments |= {
                role: {"y": self.arguments[role]} for role in ("time", "event") if role in self.arguments
            }

    def _draw_survival(self, eta):
        rng, time = self.rng, draw("survival", eta, self.rng)
        censored = rng.uniform(0.3, 3, self.n_rows)
        if "visits" in self.designs:  # each visit's values set the hazard until the next, a unit of time later
            waits = (2 * time).reshape(self.n_people, -1)
            time = np.where(waits < 1, waits + np.arange(self.rows_each), np.inf).min(axis=1)[self.person]
            censored = np.bincount(self.person, self.is_seen)[self.person]
            self.columns["visit"] = self.occasion
            self.is_seen &= self.occasion < time
        status = 1 * (time <= censored)
        if "competing events" in self.designs:
            death = draw("survival", -0.3 * eta - 1, rng)
            status = np.where(death < np.minimum(time, censored), "death", np.where(status, "relapse", "alive"))
            time = np.minimum(time, death)
            self.arguments |= {"event": "relapse", "censored": ["alive"]}
        self.families["y"], self.columns["y"] = "survival", status
        self._add_role("time", "t", np.minimum(time, censored))

    def table(self):
        data = pd.DataFrame(self.columns)
        for name, family in self.families.items():
            if family == "nominal":
                data[name] = np.array(["north", "south", "west"])[data[name]]
            if family != "survival":
                data[name] = data[name].mask(self.rng.random(self.n_rows) < self.missing_share)
        data["z1"] = data["z1"].mask((self.rng.random(self.n_people) < self.missing_share)[self.person])
        return data[self.is_seen].reset_index(drop=True)

    @property
    def description(self):
        families = {self.families[name] for name in self.mediators}
        parts = [
            " and ".join(self.designs),
            f"{self.is_seen.sum():,} rows" + f" ({self.rows_each} a person)" * (self.rows_each > 1),
            f"{len(self.mediators)} {'mixed' if len(families) > 1 else families.pop()} mediators",
            f"{len(self.others)} others",
            f"{self.families['y']} outcome",
            f"{self.n_sites} sites" * (self.n_sites > 0),
            f"{self.missing_share:.0%} missing" * bool(self.missing_share),
        ]
        return ", ".join(filter(None, parts))
