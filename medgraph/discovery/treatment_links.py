"""The link from the treatment to each candidate, given the baseline alone."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Floats, Ints, group_sums, matrix_power
from medgraph.discovery.neighbourhoods import NO_EVIDENCE, Evidence, Regressions, Sample
from medgraph.discovery.spread import spread_ratios
from medgraph.regression.absorption import GroupedDesign
from medgraph.regression.design import study_design
from medgraph.regression.fitting import RIDGE, SEPARATED, Fit, Regression, WeightedDesign
from medgraph.regression.terms.spline import Spline
from medgraph.regression.terms.term import Term

# A subsample's linearised statistic settles a link when it is not within this factor of the threshold, and the
# subsample has enough effective observations, and enough for each parameter.
LINEAR_SLACK = 2.0
FEWEST_EFFECTIVE = 100
FEWEST_A_PARAMETER = 30


class Screen(NamedTuple):
    """A candidate's fit to the whole study without the treatment, and each row's part in its score test."""

    fit: Fit
    pulls: Floats  # whitened: the squares of their weighted sums add up to the statistic
    least_share: float  # of the study, for a subsample to be judged by them


class TreatmentLinks:
    def __init__(
        self,
        shared: Regressions,
        names: Sequence[str],
        baseline: Sequence[str],
        treatment: str,
        products: Sequence[Term] = (),
    ) -> None:
        """`products` of the treatment are tested together with it."""
        self.shared, self.names, predictors = shared, names, shared.predictors
        study, forms = shared.stack.study, shared.forms
        # Only a term that bears on the treatment can confound it. The outcome's are a second chance to catch one.
        either = [*shared.adjustment(treatment), *shared.adjustment(shared.response_only or treatment)]
        self.adjustment = [term for term in dict.fromkeys(either) if set(term.variables) <= set(baseline)]
        given, cause = (
            predictors.rows_of([*baseline, *self.adjustment], True),
            predictors.rows_of([treatment, *products], False),
        )
        self.matrix = predictors.matrix[np.concatenate([given, cause])]
        self.is_absorbed = shared.is_absorbed[np.concatenate([given, cause])]
        self.given, self.cause = np.arange(len(given)), np.arange(len(given), len(self.matrix))
        self.continuous = [name for name in names if shared.stack.study.variables[name].type == "continuous"]
        self.responses = predictors.matrix[[predictors.bounds[predictors.place[name], 0] for name in self.continuous]]
        # Where the outcome is curved in a candidate, a change in its spread alone carries an effect.
        extensions = forms.extensions.get(shared.response_only or "", {})
        self.bends = {name: terms[0] for name, terms in extensions.items() if isinstance(terms[0], Spline)}
        if self.bends:
            self.responses = np.vstack([self.responses, study_design(list(self.bends.values()), study)])
        self.squares = np.square(self.responses)
        by_row = self._linear_inflations() * self._spreads(self.responses)
        linear = dict(zip(self.continuous, by_row.tolist(), strict=False))
        self.bend_inflations = by_row[len(self.continuous) :].tolist()
        ranked = [name for name in names if study.variables[name].type in ("ordinal", "count")]
        ranks = predictors.matrix[[predictors.bounds[predictors.place[name], 0] for name in ranked]]
        spreads = dict(zip(ranked, self._spreads(ranks).tolist(), strict=True))
        self.inflations = [
            linear.get(name) or self._inflation(name, baseline, treatment) * spreads.get(name, 1) for name in names
        ]

    def _inflation(self, name: str, baseline: Sequence[str], treatment: str) -> float:
        return float(self.shared.inflation(name, baseline, [treatment])[self.shared.predictors.place[treatment]])

    def _residuals(self, values: Floats, given: Floats) -> Floats:
        weighted = given * self.shared.stack.study.weights
        return values - (values @ weighted.T) @ np.linalg.pinv(weighted @ given.T, hermitian=True) @ given

    def beyond_baseline(self, values: Floats) -> Floats:
        return self._residuals(values, self.matrix[self.given])

    @cached_property
    def _arm_residuals(self) -> Floats:
        return self.beyond_baseline(self.matrix[self.cause])

    def _spreads(self, responses: Floats) -> Floats:
        """The inflation from unequal spread, as where a small arm varies more than a large one."""
        if not self.shared.is_adaptive or not len(responses):
            return np.ones(len(responses))
        left, weights = self._residuals(responses, self.matrix), self.shared.stack.study.weights
        return np.max([spread_ratios(arm, left, weights) for arm in self._arm_residuals], axis=0)

    def _linear_inflations(self) -> Floats:
        """Those of all the continuous candidates at once, from their residuals and the treatment's."""
        stack, weights = self.shared.stack, self.shared.stack.study.weights
        if stack.is_plain or not len(self.responses):
            return np.ones(len(self.responses))
        left, arms = self._residuals(self.responses, self.matrix), self._arm_residuals
        return np.maximum(
            np.mean([stack.inflation(left * arm, np.arange(len(arm)), weights) for arm in arms], axis=0), 1
        )

    def evidence(self, sample: Sample, exact: bool) -> dict[str, Evidence]:
        """Unless exact, clear cases keep their score test."""
        n, links = float(sample.weights.sum()), {}
        penalty, share = sample.penalty(n), n / self.shared.whole.weights.sum()
        design = None if self.shared.factor is None else sample.design_of(self.matrix, self.is_absorbed)
        by_row = self._least_squares(sample, design)
        statistics = dict(zip(self.continuous, by_row, strict=False))
        for name, inflation in zip(self.names, self.inflations, strict=True):
            df, statistic = len(self.cause), statistics.get(name)
            screen = None if sample is self.shared.whole else self._screens.get(name)
            if screen is not None and not exact and share >= screen.least_share:
                df, linear = len(screen.pulls), float(np.square(screen.pulls @ sample.weights).sum()) / share
                statistic = (
                    None if 1 / LINEAR_SLACK < linear / (df * penalty * inflation + 1e-12) < LINEAR_SLACK else linear
                )
            if statistic is None:
                design = design or sample.design_of(self.matrix, self.is_absorbed)
                regression = sample.regression_on(design, name)
                if regression is None:
                    links[name] = NO_EVIDENCE
                    continue
                df = len(self.cause) * regression.family.n_equations
                start = screen.fit if screen and self.shared.factor is None else None
                statistic = self._fitted(regression, start, None if exact else df * penalty * inflation)
            links[name] = Evidence(statistic / inflation, df, df * penalty)
        for name, bend, inflation in zip(self.bends, by_row[len(self.continuous) :], self.bend_inflations, strict=True):
            line = links[name]
            both = Evidence(line.statistic + bend / inflation, 2 * line.df, 2 * line.penalty)
            links[name] = both if both.margin > line.margin else line
        return links

    def _least_squares(self, sample: Sample, design: WeightedDesign | None) -> list[float]:
        if not len(self.responses):
            return []
        matrix, responses, squares, weights = self.matrix, self.responses, self.squares, sample.weights
        if isinstance(design, GroupedDesign):
            matrix, weights = design.within.matrix, design.weights
            squares = np.square(responses := design.departures(responses.take(sample.rows, axis=1)))
        weighted, n = matrix * weights, weights.sum()
        gram, products, totals = weighted @ matrix.T, weighted @ responses.T, squares @ weights
        # With the treatment last, the rows of the Cholesky solve are what each column explains beyond the earlier ones.
        root = np.linalg.cholesky(gram + RIDGE * max(1, n / 1e4) * np.eye(len(gram)))
        explained = np.square(np.linalg.solve(root, products))
        without = np.maximum(totals - explained[: -len(self.cause)].sum(axis=0), 1e-6)
        with_it = np.maximum(totals - explained.sum(axis=0), 1e-6)
        return (n * np.log(without / with_it)).tolist()

    def _without_treatment(self, regression: Regression) -> Ints:
        return self.given[1 - regression.family.has_intercept :]

    def _fitted(self, regression: Regression, start: Fit | None, threshold: float | None) -> float:
        active = self._without_treatment(regression)
        if threshold is not None:
            start = regression.fit(active, start, tolerance=0.5)
            score = regression.gain_of(start, self.cause)
            if not threshold / regression.slack < score < threshold * regression.slack:
                return score
        smaller = regression.fit(active, start)
        return max(0.0, 2 * (regression.fit(np.append(active, self.cause), smaller).log_lik - smaller.log_lik))

    @cached_property
    def _screens(self) -> dict[str, Screen]:
        whole, screens = self.shared.whole, dict[str, Screen]()
        if self.shared.factor is not None and FEWEST_A_PARAMETER * (len(self.given) - 1) > whole.study.n_participants:
            return screens  # no subsample would be large enough for them
        design = WeightedDesign(self.matrix, whole.weights)
        for name in set(self.names) - set(self.continuous):
            if regression := whole.regression_on(design, name):
                fit = regression.fit(self._without_treatment(regression))
                pulls = regression.influences(fit, self.cause).reshape(-1, len(whole.weights))
                pulls = matrix_power(regression.added_covariance(fit, self.cause), 0.5) @ pulls
                least_share = max(
                    FEWEST_EFFECTIVE / _effective_size(pulls, whole),
                    FEWEST_A_PARAMETER * len(fit.covariance) / whole.study.n_participants,
                )
                is_regular = np.abs(fit.coefficients).max(initial=0) < SEPARATED
                screens[name] = Screen(fit._replace(rows=None), pulls, least_share if is_regular else np.inf)
        return screens


def _effective_size(pulls: Floats, whole: Sample) -> float:
    """A rare level leaves its evidence to a few participants, of whom a subsample may hold any share."""
    squares, weights, study = np.square(pulls), whole.weights, whole.study
    if study.sampling_weights is not None:
        squares, weights = squares * np.square(study.sampling_weights), study.counts
    if study.cluster is not None:
        squares = group_sums(squares * weights, study.cluster, study.n_participants)
        weights = np.ones(study.n_participants)
    return max(1, np.min(np.square(squares @ weights) / np.maximum(np.square(squares) @ weights, 1e-300)))
