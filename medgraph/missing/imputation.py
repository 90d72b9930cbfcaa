"""Multiple imputation by chained equations, within each arm, with each column's own family."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from medgraph.arrays import Flags, Floats, Ints
from medgraph.families import family_for
from medgraph.families.base import Family, Response
from medgraph.families.regression import Design, Fit, regression_for
from medgraph.families.survival import life_table
from medgraph.running import generator
from medgraph.study.study import Study
from medgraph.study.terms import Term
from medgraph.study.variables import is_absent

BURN_IN = 4
PRIOR_PRECISION = 1 / 2.5**2  # as in the g-formula's default prior
ROWS_A_PREDICTOR = 3
# The mode need only be found to a fraction of the noise that is then added to it.
TOLERANCE = 1.0


@dataclass(frozen=True, eq=False)
class Conditional:
    """The distribution that one arm's missing values of a column were last drawn from."""

    family: Family
    rows: Ints
    eta: Floats
    aux: Floats
    like: Response

    def draw(self, rng: np.random.Generator, shift: float = 0.0) -> Floats:
        return self.family.simulate(self.eta + shift, self.aux[:, None], self.like, rng).values


@dataclass(frozen=True, eq=False)
class Completed:
    """One imputed data set. A survival outcome stays missing: such a row is as good as censored at time zero."""

    study: Study
    conditionals: dict[tuple[str, int], Conditional] = field(default_factory=dict)  # by column and arm


def impute(
    study: Study, copies: int, seed: int, most_predictors: int = 1000, last: str | None = None
) -> list[Completed]:
    """`last` is updated last, so that its conditionals hold for the finished rows."""
    targets = [name for name in study.incomplete if study.variables[name].type != "survival"]
    targets.sort(key=lambda name: name == last)
    completed = [
        Completed(replace(study, columns={**study.columns, **{name: study.columns[name].copy() for name in targets}}))
        for _ in range(copies)
    ]
    terms = {name: Term.of(study, name) for name in study.variables}
    arms = study.arms()
    for arm in np.unique(arms).tolist():
        chain = _Chain(
            study, terms, np.flatnonzero(arms == arm), targets, most_predictors, generator(seed, "impute", arm)
        )
        for copy, state in zip(completed, chain.states(), strict=False):
            for name, (conditional, values) in state.items():
                copy.study.columns[name][conditional.rows] = values
                if name == last:
                    copy.conditionals[name, arm] = conditional
    return completed


class _Chain:
    def __init__(
        self, study: Study, terms: dict[str, Term], rows: Ints, targets: list[str], most: int, rng: np.random.Generator
    ) -> None:
        self.rows, self.terms, self.rng = rows, terms, rng
        self.weights = study.weights[rows]
        self.gaps: dict[str, Flags] = {
            name: gaps for name in targets if (gaps := is_absent(study.columns[name][rows])).any()
        }
        self.responses = {name: Response.of(study, name).rows(rows) for name in self.gaps}
        self.slots: dict[str, slice] = {}
        blocks, size = [np.ones((1, len(rows)))], 1
        for name in study.variables:
            if name != study.roles.treatment or not study.treatment.levels:
                blocks.append(self._starting_columns(study, name))
                self.slots[name] = slice(size, size := size + len(blocks[-1]))
        self.matrix = np.vstack(blocks)
        centred = self.matrix - (self.matrix @ self.weights / self.weights.sum())[:, None]
        scaled = centred * np.sqrt(self.weights)
        scaled /= np.maximum(np.linalg.norm(scaled, axis=1), 1e-9)[:, None]
        self.families, self.predictors = {}, {}
        for name, gaps in self.gaps.items():
            family = family_for(study.variables[name], self.responses[name].rows(~gaps), self.weights[~gaps])
            closeness = np.abs(scaled[self.slots[name]] @ scaled.T).max(axis=0, initial=0)
            # Leaving the outcome out would pull every link to it towards zero.
            closeness[self.slots.get(study.roles.outcome or "", slice(0))] += 1
            closeness[0] = 3 * family.has_intercept
            closeness[self.slots[name]] = 0
            room = min(most, 2 + int(self.weights[~gaps].sum() / ROWS_A_PREDICTOR / max(family.n_equations, 1)))
            chosen = np.argsort(-closeness, kind="stable")[:room]
            self.families[name], self.predictors[name] = family, np.sort(chosen[closeness[chosen] > 1e-6])
        self.fits: dict[str, Fit] = {}

    def _starting_columns(self, study: Study, name: str) -> Floats:
        values = study.values(name)[self.rows]
        absent = np.isnan(values)
        variable = study.variables[name]
        if variable.type == "survival":
            # The status and the cumulative hazard carry a survival outcome's information (White and Royston, 2009).
            known = Response(np.nan_to_num(values), np.where(absent, 0, Response.of(study, name).exposure[self.rows]))
            _, place, _, hazard = life_table(known, self.weights)
            return np.stack([known.values, np.cumsum(hazard)[place] * ~absent])
        if absent.any():
            shares = self.weights[~absent] / self.weights[~absent].sum()
            values[absent] = self.rng.choice(values[~absent], absent.sum(), p=shares)
        return self.terms[name].score_first(values)

    def states(self) -> Iterator[dict[str, tuple[Conditional, Floats]]]:
        """Imputations without end, far enough apart to be nearly independent."""
        worst = max((gaps.mean() for gaps in self.gaps.values()), default=0)
        chained = len(self.gaps) > 1
        spacing = 1 + chained * (int(worst > 0.1) + int(worst > 0.3))
        sweeps = BURN_IN * spacing if chained else 1
        while True:
            for _ in range(sweeps):
                state = {name: self._update(name) for name in self.gaps}
            yield state
            sweeps = spacing

    def _update(self, name: str) -> tuple[Conditional, Floats]:
        family, gaps, response = self.families[name], self.gaps[name], self.responses[name]
        predictors = self.matrix[self.predictors[name]]
        coefficients, aux = np.zeros((len(predictors), 1)), np.zeros(0)
        if family.n_equations and (len(predictors) or family.aux_names):
            design = Design(predictors.compress(~gaps, axis=1), self.weights[~gaps])
            regression = regression_for(family, design, response.rows(~gaps), PRIOR_PRECISION)
            self.fits[name] = regression.fit(np.arange(len(predictors)), self.fits.get(name), TOLERANCE)
            coefficients, aux = regression.draw(self.fits[name], self.rng)
        eta = coefficients.T @ predictors.compress(gaps, axis=1)
        conditional = Conditional(family, self.rows[gaps], eta, aux, response.rows(gaps))
        values = conditional.draw(self.rng)
        self.matrix[self.slots[name], gaps] = self.terms[name].score_first(values)
        return conditional, values
