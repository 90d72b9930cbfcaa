"""The design: terms and values become the columns of a regression.

Fitting, imputation, discovery and counterfactual rows all get theirs from `design`.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.regression.terms.factor import Factor
from medgraph.regression.terms.linear import Linear
from medgraph.regression.terms.product import Product, multiplied
from medgraph.regression.terms.term import Basis, Term, Values
from medgraph.study.study import Study


def design(terms: Sequence[Term], values: Values, intercept: bool = False) -> Floats:
    """The intercept, if any, then each term's columns, along a new first axis."""
    shape = np.broadcast_shapes(*{each.shape for each in values.values()})
    places = slots(terms, intercept)
    matrix = np.empty((places[-1].stop if places else int(intercept), *shape))
    matrix[: int(intercept)] = 1
    known: dict[Term, Floats] = {}  # many products share a part
    for term, place in zip(terms, places, strict=True):
        if isinstance(term, Product):
            known |= {part: part.columns(values) for part in term.parts if part not in known}
            matrix[place] = multiplied([known[part] for part in term.parts])
        else:
            matrix[place] = term.columns(values)
            known[term] = matrix[place]
    return matrix


def study_design(terms: Sequence[Term], study: Study, intercept: bool = False) -> Floats:
    """Columns x the study's rows."""
    names = {study.roles.treatment, *(name for term in terms for name in term.variables)}
    return design(terms, {name: study.values(name) for name in names}, intercept)


def slots(terms: Sequence[Term], intercept: bool = False) -> list[slice]:
    """Where each term's columns lie in the design."""
    ends = accumulate((len(term.labels) for term in terms), initial=int(intercept))
    return [slice(*pair) for pair in pairwise(ends)]


def main_term(study: Study, name: str) -> Basis:
    """How a variable enters a linear model: levels as a factor, a number as a line."""
    return (Factor if study.variables[name].levels else Linear).of(study, name)


def nested_terms(study: Study, name: str) -> list[Basis]:
    """The main term, cut so that selection can stop early: an ordinal variable's score, then the rest of its factor."""
    if study.variables[name].type == "ordinal":
        return [Linear.of(study, name), Factor.of(study, name, first=2)]
    return [main_term(study, name)]


def beyond_linear(terms: Sequence[Term]) -> list[Term]:
    return [term for term in terms if not isinstance(term, Linear | Factor)]
