"""What a person's other visits tell of a missing value.

Within an arm, each incomplete column's regression gets a random intercept for the person, and the person's means of the
other columns (Resche-Rigon and White, 2018). The mean of the column's own observed values would not do: how many there
are depends on dropout, and so on the very values that the regression is fitted to.
"""

from dataclasses import replace

import numpy as np

from medgraph.core.arrays import Floats, Ints, group_sums
from medgraph.missing.equation import Equation
from medgraph.regression.derivatives import derivatives_at
from medgraph.study.study import Helper, Study

FEWEST_PEOPLE = 5  # in an arm, to tell how much people differ
MOST_COMPLETE = 10  # responses whose values in a person's other arms help


class People:
    """Whose the rows of one arm are."""

    def __init__(self, cluster: Ints, counts: Floats) -> None:
        self.of_row, self.counts = np.unique(cluster, return_inverse=True)[1], counts
        self.sizes = np.bincount(self.of_row, counts)

    @classmethod
    def of(cls, study: Study, rows: Ints) -> People | None:
        """None unless enough people have several visits in these rows. Without visits, clusters take their place."""
        if study.cluster is None:
            return None
        people = cls((study.cluster if study.person is None else study.person)[rows], study.counts[rows])
        return people if np.sum(people.sizes > 1) >= FEWEST_PEOPLE else None

    def means(self, block: Floats) -> Floats:
        """For some rows of the design, each person's mean in the place of each of their values."""
        return (group_sums(block * self.counts, self.of_row, len(self.sizes)) / self.sizes)[:, self.of_row]


class RandomIntercept:
    """A standard normal for each person. It is a row of the design, so its coefficient is the SD between people."""

    def __init__(self, people: People, equation: Equation, row: int, rng: np.random.Generator) -> None:
        self.people, self.equation, self.row = people, equation, row
        self.whose, self.counts = people.of_row[equation.seen], people.counts[equation.seen]
        values = equation.response.values
        totals = self._by_person((values - values.mean()) / (values.std() or 1))
        visits = 1 + self._by_person(np.ones(len(values)))
        self.values = totals / visits + rng.standard_normal(len(visits)) / np.sqrt(visits)

    def _by_person(self, values: Floats) -> Floats:
        return np.bincount(self.whose, values * self.counts, len(self.people.sizes))

    def restandardise(self, matrix: Floats, rng: np.random.Generator) -> None:
        """Parameter expansion (Liu and Wu, 1999), before the coefficients are drawn. Without it they would creep."""
        size, centred = len(self.values), self.values - self.values.mean()
        scale = np.sqrt(rng.chisquare(size - 2) / (centred @ centred))
        self.values = centred * scale + rng.standard_normal() / np.sqrt(size)
        matrix[self.row] = self.values[self.people.of_row]

    def update(self, matrix: Floats, coefficients: Floats, aux: Floats, rng: np.random.Generator) -> None:
        """A Metropolis step from a Newton proposal (Gamerman, 1997), which for a normal column is an exact draw."""
        equation, slopes = self.equation, coefficients[-1]
        fixed = (coefficients[:-1].T @ matrix[equation.predictors[:-1]]).take(equation.seen, axis=1)

        def around(values: Floats) -> tuple[Floats, Floats, Floats]:
            """Each person's log posterior, and the mean and precision of the proposal from there."""
            eta = fixed + slopes[:, None] * values[self.whose]
            rows = derivatives_at(equation.family, equation.data, eta, aux, self.counts)
            precision = 1 + np.maximum(self._by_person(np.einsum("e,f,efr->r", slopes, slopes, rows.curvature)), 0)
            step = (self._by_person(slopes @ rows.score) - values) / precision
            return self._by_person(rows.log_lik) - values**2 / 2, values + step, precision

        here, mean, precision = around(self.values)
        noise = rng.standard_normal(len(mean))
        proposed = mean + noise / np.sqrt(precision)
        there, mean_back, precision_back = around(proposed)
        back = np.log(precision_back) - precision_back * np.square(self.values - mean_back)
        log_ratio = there - here + (back - np.log(precision) + noise**2) / 2
        self.values = np.where(-rng.exponential(size=len(mean)) < log_ratio, proposed, self.values)
        matrix[self.row] = self.values[self.people.of_row]


def in_other_arms(study: Study, names: list[str]) -> dict[str, Helper]:
    """Where people cross over, each column's mean in the person's other arms, which an arm's own rows do not show."""
    if study.cluster is None or not study.treatment.levels:
        return {}
    person, helpers = study.cluster if study.person is None else study.person, {}
    spell = person * len(study.treatment.levels) + study.arms()
    # A comparison within people needs every response of the other periods, the complete ones too.
    responses = [*study.roles.confounders, *study.roles.candidates, *study.roles.outcomes]
    complete = [name for name in responses if name not in study.incomplete][-MOST_COMPLETE:]
    has_gap = np.any([np.isnan(study.values(name)) for name in study.incomplete], axis=0)
    for name in dict.fromkeys([*names, *complete]):
        variable, values = study.variables[name], study.values(name)
        if variable.type in ("nominal", "survival") or name in study.roles.baseline:
            continue
        totals, sizes = (
            np.bincount(person, part)[person] - np.bincount(spell, part)[spell]
            for part in (study.counts * np.nan_to_num(values), study.counts * ~np.isnan(values))
        )
        if np.any((sizes > 0) & (has_gap if name in complete else np.isnan(values))):
            label = f"{name}\0in other arms"  # no column can have this name
            means = np.where(sizes > 0, totals / np.maximum(sizes, 1e-9), np.nan)
            helpers[label] = Helper(replace(variable, name=label, type="continuous", levels=(), exposure=None), means)
    return helpers
