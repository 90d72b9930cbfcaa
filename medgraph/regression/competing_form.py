"""The curves and products of a model with competing causes."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from medgraph.families import family_for
from medgraph.families.family import Response
from medgraph.families.piecewise_exponential import EVENTS_A_PERIOD
from medgraph.regression.selection import supported_terms
from medgraph.regression.terms.term import Term
from medgraph.study.study import Study


def terms_of_any_cause(
    study: Study, name: str, given: Sequence[Term], barred: Collection[frozenset[str]]
) -> list[Term]:
    """Each cause is searched on its own, so that a rare one cannot veto a term that another needs."""
    status, codes, found = study.variables[name], study.columns[name], list[Term]()
    for code, cause in enumerate(status.levels[1:], 1):
        if study.counts @ (codes == code) >= EVENTS_A_PERIOD:
            variable = replace(status, levels=(status.levels[0], cause))
            own = replace(
                study,
                variables={**study.variables, name: variable},
                columns={**study.columns, name: (codes == code).astype(np.int16)},
            )
            found += supported_terms(own, family_for(variable, Response.of(own, name), own.weights), given, barred)
    distinct = {frozenset(term.labels): term for term in found}
    # Of two curves in one variable, the finer holds the coarser.
    return [term for labels, term in distinct.items() if not any(labels < other for other in distinct)]
