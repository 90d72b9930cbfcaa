"""The study that discovery works on. Of an array it holds a shortlist, chosen by marginal tests of every column."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from medgraph.core import limits
from medgraph.core.arrays import Flags, Floats, Ints
from medgraph.core.errors import MedgraphError
from medgraph.core.options import DEFAULT
from medgraph.core.threads import single_blas_thread
from medgraph.study.array import Array
from medgraph.study.building import Request, assembled, requested
from medgraph.study.crossover import is_crossover
from medgraph.study.prescreen import Prescreen
from medgraph.study.splitting import split_study
from medgraph.study.study import Study
from medgraph.study.suitability import MOST_MISSING

BEST_OF_EACH = 300  # by the treatment's link, by the outcome's, and by the weaker of the two
# So does any with one link beyond chance, as its other link may show only beside the rest. That is a p-value under
# CONTENDING / candidates. Where very many pass, those whose other link is strongest go on.
CONTENDING, MOST_CONTENDERS = 20, 1_000


def screened_study(data: object, given: Mapping[str, Any]) -> Study:
    """As `build_study`, unless a pattern brings in an array."""
    request = requested(data, given)
    array = None if given.get("mediator") is not None else Array.of(request.frame, request.roles, request.unnamed)
    if array is None:
        return assembled(request, given)
    obstacle = _obstacle(request, given)
    if obstacle is None:
        bare = _with_columns(request, array, np.zeros(0, int), given)
        if not is_crossover(bare):
            return _shortlisted(request, array, bare, given)
        obstacle = "a crossover"
    limits.check(
        len(request.roles.candidates),
        limits.COLUMNS_IN_USE,
        "candidates",
        f"More must be pre-screened, and that cannot be done with {obstacle}. Name fewer candidates.",
    )
    return assembled(request, given)


def _obstacle(request: Request, given: Mapping[str, Any]) -> str | None:
    roles = request.roles
    if roles.outcome is None:
        return "no outcome named"
    if given.get("method") == "undirected":
        return "the undirected method"
    if roles.visit is not None:
        return "visits"
    return None if roles.count is None else "a table of counts"


def _with_columns(request: Request, array: Array, shortlist: Ints, given: Mapping[str, Any]) -> Study:
    frame, roles = array.narrowed(request.roles, shortlist)
    unnamed = request.unnamed.intersection(frame.columns.tolist())
    narrowed = request._replace(
        frame=frame, roles=roles, unnamed=unnamed, n_left_out=len(array.places) - len(shortlist)
    )
    return assembled(narrowed, given, keep_rows=True)


def _shortlisted(request: Request, array: Array, bare: Study, given: Mapping[str, Any]) -> Study:
    """`bare` is the study without the array."""
    from medgraph.discovery.marginal import marginal_tests  # it loads compiled code

    n_values = bare.n_rows * len(array.places)
    limits.check(n_values, limits.ARRAY_VALUES, "values (rows x candidates)", "Name fewer candidates.")
    split = given.get("split")
    seen = bare if split is None else split_study(bare, split, given.get("seed", DEFAULT.seed))[0]
    assert seen.source_rows is not None and bare.source_rows is not None
    with single_blas_thread():
        tests = marginal_tests(seen, array.chunks(seen.source_rows))
    is_usable = ~tests.is_constant & (tests.missing_share <= MOST_MISSING)
    first, second = tests.treatment.p, tests.outcome.p
    is_shortlisted = shortlist(first, second, is_usable)
    study = _with_columns(request, array, np.flatnonzero(is_shortlisted), given)
    assert study.source_rows is not None
    if study.n_rows < bare.n_rows:
        raise MedgraphError(
            f'Some of the {len(array.places):,} candidates have missing values, so missing="drop" would make the rows '
            "depend on which are shortlisted. Use the default, which imputes, or drop the incomplete rows first."
        )
    # In the order of the bare study, so that a split parts the same people again.
    order = np.argsort(study.source_rows)[np.argsort(np.argsort(bare.source_rows))]
    prescreen = Prescreen(array.names, tests, is_usable, is_shortlisted, np.minimum(first, second))
    return replace(study.rows(order), source_rows=None, prescreen=prescreen)


def shortlist(first: Floats, second: Floats, is_usable: Flags) -> Flags:
    """From the p-values of the two links."""
    chosen, larger = np.zeros(len(first), bool), np.maximum(first, second)

    def take(p: Floats, among: Flags, most: int) -> None:
        places = np.flatnonzero(among)
        chosen[places if len(places) <= most else places[np.argpartition(p[places], most)[:most]]] = True

    for p in (first, second, larger):
        take(p, is_usable, BEST_OF_EACH)
    take(larger, is_usable & (np.minimum(first, second) * is_usable.sum() < CONTENDING), MOST_CONTENDERS)
    return chosen
