"""Which method a study and the options call for."""

from collections.abc import Mapping
from dataclasses import replace

from medgraph.core import limits
from medgraph.core.errors import MedgraphError, NothingLeft, check_choice
from medgraph.core.options import DiscoveryOptions
from medgraph.core.phrases import listed
from medgraph.core.threads import single_blas_thread
from medgraph.discovery.method import Method, SelectedGraph, graph_variables
from medgraph.loglinear.search.criteria import SearchSettings
from medgraph.missing.pooling import Stack
from medgraph.study.building import checked
from medgraph.study.compared_arms import compared_arms, is_limited
from medgraph.study.crossover import is_crossover
from medgraph.study.roles import ColumnNames, as_list
from medgraph.study.study import Study
from medgraph.study.variables import level_key


@single_blas_thread()
def select_graph(study: Study, options: DiscoveryOptions) -> SelectedGraph:
    """Of several outcomes, the primary one nominates."""
    if study.roles.other_outcomes:
        study = study.with_roles(other_outcomes=())
    if is_limited(study):
        study, options = _in_two_arms(study, options)
    return choose_method(study, options).discover()


def _in_two_arms(study: Study, options: DiscoveryOptions) -> tuple[Study, DiscoveryOptions]:
    """The structural zeros of the other arms go with them."""
    try:
        pair = checked(compared_arms(study))
    except MedgraphError as error:
        raise MedgraphError(f"With treated, discovery uses only the two arms compared. {error}") from None
    gone = set(map(level_key, study.treatment.levels)) - set(map(level_key, pair.treatment.levels))
    treatment = ColumnNames([study.treatment.name])

    def is_gone(cell: object) -> bool:
        levels = cell.items() if isinstance(cell, Mapping) else ()
        return any(treatment.find(name) and level_key(level) in gone for name, level in levels)

    if any(map(is_gone, zeros := as_list(options.structural_zeros))):
        options = replace(options, structural_zeros=[cell for cell in zeros if not is_gone(cell)])
    return pair, options


def choose_method(study: Study, options: DiscoveryOptions) -> Method:
    """Each method is imported only when it is chosen, as each loads compiled code of its own."""
    method = options.method or ("undirected" if study.roles.outcome is None else "ordered")
    _check_method(method, study)
    is_table = all(study.variables[name].levels for name in graph_variables(study))
    if method == "undirected" and is_table and not is_crossover(study):
        from medgraph.discovery.tabular import Tabular

        # With no treatment every edge is a finding, and AIC would join one unrelated pair in six.
        settings = SearchSettings.of(options, usual_rule="aic" if study.has_treatment else "bic")
        return Tabular(study, settings, Stack.of(study, options.seed), options.structural_zeros, options.seed)
    settings = SearchSettings.of(options, usual_rule="bic")
    _refuse_loglinear_options(study, method, options, settings, is_table)
    is_adaptive = options.form == "adaptive"
    if study.visits:
        from medgraph.discovery.by_visit import OverVisits

        return OverVisits(study, settings, options.seed, is_adaptive)
    if method == "ordered":
        from medgraph.discovery.ordered import Ordered

        return Ordered(study, settings, options.seed, is_adaptive)
    from medgraph.discovery.nodewise import Nodewise

    return Nodewise.of(study, settings, options.seed, is_adaptive)


def _check_method(method: str, study: Study) -> None:
    check_choice("method", method, ("ordered", "undirected"))
    outcome = study.roles.outcome
    if method == "ordered":
        if outcome is None:
            raise MedgraphError('The ordered method needs the outcome. Name it, or use method="undirected".')
    elif study.visits:
        raise MedgraphError('With visit the order in time is known, so it needs method="ordered".')
    elif outcome is not None and study.variables[outcome].type == "survival":
        raise MedgraphError('A survival outcome predicts nothing, so it needs method="ordered".')
    elif study.roles.order:
        raise MedgraphError('order is for method="ordered", which needs an outcome. Name one, or leave order out.')
    elif not study.has_treatment:
        if len(study.roles.candidates) < 2:
            raise NothingLeft("A graph needs at least two candidates.", study.set_aside)
        limits.check(len(study.roles.candidates), limits.LOGLINEAR_VARIABLES, "variables in a graph", "Name fewer.")
    elif not study.roles.candidates:
        raise NothingLeft("No candidate is left to search among.", study.set_aside)


def _refuse_loglinear_options(
    study: Study, method: str, options: DiscoveryOptions, settings: SearchSettings, is_table: bool
) -> None:
    given = [name for name in ("space", "required", "forbidden", "structural_zeros") if getattr(options, name)]
    if settings.criterion.is_test:
        given.append('criterion="test"')
    if settings.direction == "exhaustive":
        given.append('direction="exhaustive"')
    if given and is_table and method == "undirected":
        raise MedgraphError(
            f"{listed(given)} only applies to a loglinear search, which cannot compare people with themselves. Leave "
            "it out, or give cluster (--cluster) in place of id to compare different people."
        )
    if given:
        numbers = listed((name for name, variable in study.variables.items() if not variable.levels), 4)
        why = "an outcome is named" if method == "ordered" else f"some columns are not categorical ({numbers})"
        raise MedgraphError(
            f"{listed(given)} only applies to a loglinear search, but {why}, so regressions are used. "
            'Leave it out, or use method="undirected" on categorical columns.'
        )
