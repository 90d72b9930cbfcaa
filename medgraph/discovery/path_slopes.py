"""The sign and size of each candidate's two paths, from discovery's own regressions. Only a report asks for them.

A numeric response is in its SDs, and any other on the scale of its link. A numeric or ordinal candidate rises by one
SD, a binary one goes from its first level to its second, and the treatment from the control to each other arm.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Ints, moments
from medgraph.core.threads import single_blas_thread
from medgraph.discovery.method import SelectedGraph
from medgraph.discovery.neighbourhoods import Regressions
from medgraph.discovery.nodewise import NodewiseGraph
from medgraph.discovery.ordered import ChainGraph
from medgraph.discovery.tabular import TabularGraph
from medgraph.families.normal import Normal
from medgraph.regression.fitting import SEPARATED


class Slope(NamedTuple):
    values: tuple[float, ...]  # one for each treated arm; none where no single number describes the link
    varies: bool = False  # whether the link is more than this line


class PathSlopes(NamedTuple):
    from_treatment: Slope | None  # None where there is no such path, or it cannot be estimated
    to_outcome: Slope | None


@single_blas_thread()
def path_slopes(graph: SelectedGraph, names: Sequence[str]) -> dict[str, PathSlopes]:
    if isinstance(graph, ChainGraph):
        return {name: _ordered(graph, name) for name in names}
    assert isinstance(graph, NodewiseGraph | TabularGraph)
    if isinstance(graph, NodewiseGraph):
        shared = graph.finder.regressions
    else:
        shared = Regressions(graph.finder.stack, graph.finder.settings, None)
    return {name: _undirected(graph, shared, name) for name in names}


def _ordered(graph: ChainGraph, column: str) -> PathSlopes:
    """Over visits, each path is that of the lag with the strongest evidence, as in the screening table."""
    finder, outcome = graph.finder, graph.chain.outcome
    shared, roles = finder.regressions, finder.roles
    lags = [name for name in roles.candidates if finder.column_of[name] == column]
    moved = max(lags, key=lambda name: finder.whole_links[name].margin)
    first = _from_treatment(shared, moved, shared.predictors.rows_of([*roles.baseline, *finder.links.adjustment], True))
    if first is not None and finder.whole_links[moved].df > len(finder.links.cause):
        first = first._replace(varies=True)
    if outcome.selection is None:
        return PathSlopes(first, None)
    linked = max(lags, key=lambda name: outcome.evidence(name)[0].margin)
    second = _to_outcome(shared, finder.outcome, linked, outcome.selection.fit.active)
    if second is not None and outcome.evidence(linked)[1] == 2:
        second = second._replace(varies=True)
    return PathSlopes(first, second)


def _undirected(graph: SelectedGraph, shared: Regressions, name: str) -> PathSlopes:
    roles, rows_of = graph.study.roles, shared.predictors.rows_of
    first = _from_treatment(shared, name, rows_of(roles.baseline, True))
    if not graph.outcomes or name in graph.outcomes:
        return PathSlopes(first, None)
    outcome = graph.outcomes[0]
    given = rows_of([*roles.baseline, roles.treatment, *roles.confounders, *graph.mediators], True)
    second = _to_outcome(shared, outcome, name, given)
    if second is not None and (name, outcome) in graph.link_terms:
        second = second._replace(varies=True)
    return PathSlopes(first, second)


def _from_treatment(shared: Regressions, name: str, given: Ints) -> Slope | None:
    study = shared.stack.study
    slope = _slope(shared, name, study.roles.treatment, given)
    if slope is None or study.treatment.levels:
        return slope
    (contrast,) = study.contrasts
    step = (contrast.treated - contrast.control) / moments(study.values(study.roles.treatment), study.weights)[1]
    return slope._replace(values=tuple(step * value for value in slope.values))


def _to_outcome(shared: Regressions, outcome: str, name: str, given: Ints) -> Slope | None:
    if shared.stack.study.variables[name].type == "nominal":
        return Slope((), varies=True)
    return _slope(shared, outcome, name, given)


def _slope(shared: Regressions, response: str, predictor: str, given: Ints) -> Slope | None:
    """The predictor enters as a line or a factor, beside the design rows that are `given`."""
    study, regression = shared.stack.study, shared.whole.regression(response)
    if regression is None:
        return None
    if study.variables[response].type == "nominal":
        return Slope((), varies=True)
    start, end_of_line, end = shared.predictors.bounds[shared.predictors.place[predictor]]
    own, family = np.arange(start, end_of_line), regression.family
    others = given[((given < start) | (given >= end)) & ((given > 0) | family.has_intercept)]
    active = np.union1d(others, own)
    places = regression.own_rows(active).searchsorted(regression.own_rows(own))  # an absorbed factor has no rows
    values = regression.fit(active).coefficients[places, 0]  # with competing causes, the first equation is the event's
    if isinstance(family, Normal):
        values = values * family.unit / moments(study.values(response), study.weights)[1]
    return Slope(tuple(values.tolist())) if len(own) and np.all(np.abs(values) < SEPARATED) else None
