"""The curves and products by which helpers predict an incomplete column. No model of the analysis holds those."""

from collections.abc import Collection

import numpy as np

from medgraph.families import family_for
from medgraph.families.family import Response
from medgraph.missing.chain import Forms
from medgraph.missing.helper_choice import MOST_ADJUSTERS
from medgraph.regression.design import main_term
from medgraph.regression.selection import supported_terms
from medgraph.regression.terms.term import Term
from medgraph.study.study import Study
from medgraph.study.variables import is_absent, is_constant

FEWEST_ROWS = 60
LEAST_PRESENT = 0.7  # the share of a column's observed rows that a predictor must have, for its form to be chosen


def with_helper_terms(forms: Forms, wide: Study, helpers: Collection[str], targets: Collection[str]) -> Forms:
    """`wide` holds the helpers as its first variables."""
    if len(wide.variables) - len(helpers) > MOST_ADJUSTERS:
        return forms
    added = {name: _helper_terms(wide, name, helpers) for name in targets}
    return {**forms, **{name: [*forms.get(name, ()), *terms] for name, terms in added.items()}}


def _helper_terms(wide: Study, name: str, helpers: Collection[str]) -> list[Term]:
    seen, names = wide.rows(~is_absent(wide.columns[name])), list(wide.variables)
    earlier = [
        other
        for other in names[: names.index(name)]
        if seen.counts @ ~is_absent(seen.columns[other]) >= LEAST_PRESENT * seen.n
    ]
    is_whole = ~np.any([is_absent(seen.columns[other]) for other in earlier], axis=0)
    if seen.counts[is_whole].sum() < FEWEST_ROWS:
        return []
    whole = seen.rows(is_whole)
    mains = [main_term(whole, other) for other in earlier if not is_constant(whole.columns[other])]
    if is_constant(whole.columns[name]) or not any(main.name in helpers for main in mains):
        return []
    family = family_for(whole.variables[name], Response.of(whole, name), whole.weights)
    return [term for term in supported_terms(whole, family, mains) if not set(term.variables).isdisjoint(helpers)]
