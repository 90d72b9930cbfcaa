"""The smallest indirect effect that the ordered method would have nominated with 80% power.

It is that of one more candidate: continuous, independent of the others, with linear paths, and measured like a typical
one. For a given product the power is about greatest when both paths have the same power, so each gets the root of 80%.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from medgraph.core.arrays import Floats
from medgraph.discovery.joint_tests import bartlett_factor
from medgraph.discovery.ordered import ChainGraph, Ordered
from medgraph.regression.stepwise import Selection, Stepwise
from medgraph.study.crossover import within_people

POWER = 0.8
RATIO_TYPES = ("ordinal", "count", "survival")


class Detectable(NamedTuple):
    """The mediator's SD is what the treatment and the baseline leave of it."""

    contrast: str
    shift: float  # of the mediator by the treatment, in the mediator's SDs
    correlation: float  # partial, of the mediator with the outcome
    difference: float | None = None  # the indirect effect on a continuous outcome's mean, or a binary one's risk
    standardised: float | None = None  # that, in SDs of the outcome
    ratio: float | None = None  # the indirect effect on the odds, rate or hazard


def detectable_effect(graph: ChainGraph) -> Detectable | None:
    finder, outcome = graph.finder, graph.chain.outcome
    stepwise, selection, study = outcome.stepwise, outcome.selection, finder.regressions.stack.study
    if stepwise is None or selection is None or not finder.roles.candidates or not study.contrasts:
        return None
    links, regression = finder.links, stepwise.regression
    places = [outcome.predictors.place[name] for name in finder.roles.candidates]
    n, n_outcomes, equations = (
        float(study.weights.sum()),
        float(regression.weights.sum()),
        regression.family.n_equations,
    )

    first = _strength(graph, n, len(links.matrix) - 1, len(links.cause), 0.0) * np.median(links.inflations)
    surcharge = finder.regressions.surcharge(finder.roles.candidates)
    second = _strength(graph, n_outcomes, len(selection.fit.active), equations, surcharge)
    second *= np.median(outcome.inflation[places])
    shift, slope = math.sqrt(first / _contrast_variance(finder)), math.sqrt(second)
    found = Detectable(study.contrasts[0].label, shift, slope / math.sqrt(1 + second))

    kind = study.variables[finder.outcome].type
    if kind in ("continuous", "binary"):
        rows = finder.regressions.whole.rows_with(finder.outcome)
        difference = shift * slope * _residual_sd(finder, stepwise, selection)
        spread = _sd(study.values(finder.outcome)[rows], regression.weights)
        return found._replace(difference=difference, standardised=difference / spread)
    if kind in RATIO_TYPES and equations == 1:
        return found._replace(ratio=math.exp(min(shift * slope / math.sqrt(_information(stepwise, selection)), 700)))
    return found


def _strength(graph: ChainGraph, n: float, n_coefficients: int, df: int, surcharge: float) -> float:
    """Cohen's f squared at which one link passes its threshold with the root of the power."""
    finder = graph.finder
    if finder.is_by_rate:
        p_value = graph.tests.lone_threshold() / float(np.median(finder.n_tries))
        threshold = special.chdtri(df, p_value) / bartlett_factor(n, n_coefficients)
    else:
        threshold = df * finder.regressions.whole.penalty(n) + surcharge
    left = max(n - n_coefficients - 1, 1)
    wald = left * math.expm1(min(threshold / n, 50))
    return float(special.ncfdtrinc(df, left, 1 - math.sqrt(POWER), min(max(wald / df, 2), 1e3))) / left


def _contrast_variance(finder: Ordered) -> float:
    """What the baseline leaves of the treatment, scaled so that the first contrast is one unit."""
    shared = finder.regressions
    study = shared.stack.study
    contrast, values = study.contrasts[0], study.values(study.roles.treatment)
    dose = (
        (values == contrast.treated) * 1.0 if study.treatment.levels else values / (contrast.treated - contrast.control)
    )
    if shared.person is not None:
        dose = within_people(dose[None], shared.person, study.weights)[0]
    return max(_sd(finder.links.beyond_baseline(dose), study.weights) ** 2, 1e-12)


def _residual_sd(finder: Ordered, stepwise: Stepwise, selection: Selection) -> float:
    """In the outcome's units."""
    shared, regression = finder.regressions, stepwise.regression
    if shared.stack.study.variables[finder.outcome].type == "binary":
        return math.sqrt(_information(stepwise, selection))
    rows = shared.whole.rows_with(finder.outcome)
    values = shared.stack.study.values(finder.outcome)[rows]
    if shared.person is not None:
        values = within_people(values[None], shared.person[rows], regression.weights)[0]
    unit = _sd(values, regression.weights) / max(_sd(regression.data.y, regression.weights), 1e-300)
    n = float(regression.weights.sum())
    return unit * math.exp(selection.fit.aux[0]) * math.sqrt(n / max(n - len(selection.fit.active), 1))


def _information(stepwise: Stepwise, selection: Selection) -> float:
    """A row's mean information on the linear predictor."""
    regression = stepwise.regression
    return max(
        float(np.average(regression.derivatives(selection.fit).curvature[0, 0], weights=regression.weights)), 1e-12
    )


def _sd(values: Floats, weights: Floats) -> float:
    return math.sqrt(np.average(np.square(values - np.average(values, weights=weights)), weights=weights))
