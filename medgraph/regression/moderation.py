"""The terms that let a moderator change every path. Selection never drops them."""

from collections.abc import Sequence

import numpy as np

from medgraph.regression.design import main_term
from medgraph.regression.terms.factor import Factor
from medgraph.regression.terms.linear import Linear
from medgraph.regression.terms.product import Product
from medgraph.regression.terms.term import Basis, Term
from medgraph.study.study import Study

FEWEST_IN_A_CELL = 3  # observations, for each level of an ordinal mediator to have its own product


def moderator_products(study: Study, terms: Sequence[Term]) -> list[Term]:
    """The moderator times each of these terms that holds only the treatment and the mediators."""
    roles = study.roles
    if roles.moderator is None:
        return []
    moderator, causes = main_term(study, roles.moderator), {roles.treatment, *_mediators(study)}
    return [_product(study, term, moderator) for term in terms if set(term.variables) <= causes]


def _mediators(study: Study) -> list[str]:
    """With visits, each of their measurements."""
    return [name for column in study.roles.candidates for name in study.measurements(column)]


def _product(study: Study, term: Term, moderator: Basis) -> Term:
    """An ordinal mediator with sparse levels enters by its rank."""
    *before, last = term.parts
    if last.variable.type != "ordinal" or not _has_sparse_cell(study, [*term.parts, moderator]):
        return Product(term, moderator)
    rank = Linear.of(study, last.variable.name)
    return Product(Product(before[0], rank) if before else rank, moderator, is_centred=True)


def _has_sparse_cell(study: Study, parts: Sequence[Basis]) -> bool:
    variables = [part.variable for part in parts if isinstance(part, Factor)]
    codes, shape = np.array([study.columns[each.name] for each in variables]), [len(each.levels) for each in variables]
    known = (codes >= 0).all(axis=0)
    cells = np.ravel_multi_index(tuple(codes[:, known]), shape)
    return bool(np.bincount(cells, study.counts[known], int(np.prod(shape))).min() < FEWEST_IN_A_CELL)


def three_way_products(study: Study, terms: Sequence[Term]) -> list[Term]:
    """What these terms lack: an interaction of treatment and mediator is held with its product, or not at all."""
    roles, found = study.roles, list[Term]()
    if roles.moderator is None:
        return found
    held = [set(term.variables) for term in terms]
    for name in _mediators(study):
        pair, triple = {roles.treatment, name}, {roles.treatment, name, roles.moderator}
        if (pair in held) == (triple in held):
            continue
        mediator = Linear.of(study, name) if study.variables[name].type == "ordinal" else main_term(study, name)
        both = Product(main_term(study, roles.treatment), mediator, is_centred=True)
        found.append(Product(both, main_term(study, roles.moderator), is_centred=True) if pair in held else both)
    return found


def unmoderated_links(study: Study, terms: Sequence[Term]) -> list[str]:
    """The treatment or mediators that these terms hold, but in no product with the moderator."""
    roles = study.roles
    held = {name for term in terms for name in term.variables}
    moderated = {name for term in terms if roles.moderator in term.variables for name in term.variables}
    return [name for name in (roles.treatment, *_mediators(study)) if name in held - moderated]
