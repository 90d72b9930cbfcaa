"""The curves and products that the adaptive form may add to a model."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.regression.terms.linear import Linear
from medgraph.regression.terms.product import Product
from medgraph.regression.terms.spline import USUAL_COLUMNS, Spline
from medgraph.regression.terms.square import Square
from medgraph.regression.terms.term import Basis, Term
from medgraph.study.study import Study

MOST_COLUMNS = 250  # of all candidates together; the products of the weakest predictors are left out beyond this
WIDEST_PRODUCT = 12  # columns
FEWEST_IN_A_CELL = 8  # observations at each level, or pair of levels, of a product
FOR_SEVEN_KNOTS = 2_000  # observations
FEW_GROUPS = 3
MOST_REFINEMENTS = 30
FINER = 3.0  # added to the penalty of a curve by group or a product of three, which are seldom needed
LONG_TAIL = 1.0  # skewness
UNPENALISED_KIND = 4  # candidates; a kind with more pays for the chance that one of them fits noise


class Candidate(NamedTuple):
    term: Term
    penalty: float  # for each coefficient, on twice the log likelihood
    stops: tuple[int, ...]  # the numbers of columns that it may enter with


def curves(study: Study, mains: Sequence[Basis]) -> list[Candidate]:
    """Each enters with three knots, or five, or in a large study seven."""
    n_columns = USUAL_COLUMNS if study.n < FOR_SEVEN_KNOTS else USUAL_COLUMNS + 2
    numbers = [main.variable.name for main in mains if not main.variable.levels]
    splines = [curve for name in numbers if (curve := Spline.of(study, name, n_columns)).labels]
    # Half the usual surcharge, since a missed curve is the commonest source of bias.
    penalty = 1 + _penalty(len(splines)) / 2
    return [
        Candidate(curve, penalty, tuple({min(size, len(curve.labels)): None for size in (1, 3, 5)}))
        for curve in splines
    ]


def tails(study: Study, splines: Sequence[Candidate]) -> list[Candidate]:
    """A natural spline is straight beyond its last knot, where a skewed variable has its most telling rows."""
    squares = [(Square.of(study, each.term.variables[0]), each.penalty) for each in splines]
    return [Candidate(square, penalty, (1,)) for square, penalty in squares if abs(square.skewness) > LONG_TAIL]


def products(
    study: Study, mains: Sequence[Basis], strength: Mapping[str, float], barred: Collection[frozenset[str]], room: int
) -> list[Candidate]:
    """Of each pair of variables, in order of their bearing on the effects. An ordinal variable enters by its rank."""
    roles = study.roles

    def kind_of(name: str) -> int:
        return 0 if name == roles.treatment else 2 if name in roles.baseline else 1

    parts = {main.variable.name: _by_rank(study, main) for main in mains}
    kinds: dict[tuple[int, int], list[tuple[str, str]]] = {}
    for one, other in combinations(sorted(parts, key=kind_of), 2):
        if (
            frozenset((one, other)) not in barred
            and len(parts[one].labels) * len(parts[other].labels) <= WIDEST_PRODUCT
        ):
            kinds.setdefault((kind_of(one), kind_of(other)), []).append((one, other))
    found = []
    for _, pairs in sorted(kinds.items()):
        for one, other in sorted(pairs, key=lambda pair: -strength[pair[0]] * strength[pair[1]]):
            term = Product(parts[one], parts[other], is_centred=True)
            if len(term.labels) <= room and _fills_its_cells(study, term):
                found.append(Candidate(term, _penalty(len(pairs)), (len(term.labels),)))
                room -= len(term.labels)
    return found


def curves_by_group(
    study: Study, mains: Sequence[Basis], splines: Sequence[Candidate], barred: Collection[frozenset[str]], room: int
) -> list[Candidate]:
    """A curve's first column may differ between arms, or between a few groups such as the sexes."""
    groups = [main for main in mains if main.variable.levels and len(main.labels) <= FEW_GROUPS - 1]
    groups.sort(key=lambda main: main.name != study.roles.treatment)
    firsts = [each.term.part(0, 1) for each in splines if isinstance(each.term, Spline)]
    terms = [Product(group, first, is_centred=True) for group in groups for first in firsts]
    terms = [term for term in terms if not _is_moderation(study, term)]
    terms = [term for term in terms if frozenset(term.variables) not in barred][: max(0, room) // (FEW_GROUPS - 1)]
    penalty = FINER + _penalty(len(terms))
    return [Candidate(term, penalty, (len(term.labels),)) for term in terms if _fills_its_cells(study, term)]


def moderated_curves(study: Study, mains: Sequence[Basis], splines: Sequence[Candidate]) -> list[Candidate]:
    """A path may bend with a continuous moderator, and a curved path may differ by subgroup.

    They are what the user asked about, so they pay no more than a curve does.
    """
    firsts = [each.term.part(0, 1) for each in splines if isinstance(each.term, Spline)]
    terms = [Product(_by_rank(study, main), first, is_centred=True) for main in mains for first in firsts]
    terms = [term for term in terms if _is_moderation(study, term) and len(term.labels) <= WIDEST_PRODUCT]
    return [Candidate(term, _penalty(len(terms)), (len(term.labels),)) for term in terms]


def _is_moderation(study: Study, term: Term) -> bool:
    roles, names = study.roles, set(term.variables)
    return roles.moderator in names and not names.isdisjoint({roles.treatment, *roles.candidates})


def refinements(study: Study, terms: Sequence[Term], barred: Collection[frozenset[str]]) -> Iterator[Candidate]:
    """The rest of a curve by group, or a third variable beside the arm and a mediator, once their start is in."""
    roles, mains = study.roles, {term.name: term for term in terms if isinstance(term, Basis)}
    products = [term for term in terms if isinstance(term, Product) and len(term.parts) == 2]
    finer = []
    for term in products:
        if isinstance(term.second, Spline) and term.second.first == 0:
            finer.append(replace(term, second=Spline.of(study, term.second.variable.name).part(1)))
    pairs = {frozenset(term.variables) for term in products}
    for mediator, covariate in product(roles.candidates, roles.baseline):
        names = (roles.treatment, mediator, covariate)
        builds_on = {frozenset(names[:2]), frozenset(names[1:])} & pairs
        if builds_on and frozenset(names[:2]) not in barred and set(names) <= set(mains):
            first, second, third = (_by_rank(study, mains[name]) for name in names)
            finer.append(Product(Product(first, second), third, is_centred=True))
    for term in finer[:MOST_REFINEMENTS]:
        if 0 < len(term.labels) <= WIDEST_PRODUCT and _fills_its_cells(study, term):
            yield Candidate(term, FINER + _penalty(len(finer)), (len(term.labels),))


def _by_rank(study: Study, main: Basis) -> Basis:
    return Linear.of(study, main.variable.name) if main.variable.type == "ordinal" else main


def _penalty(n_alike: int) -> float:
    """AIC's, which is lenient: a missed term biases the effects, and a needless one costs little."""
    return 2 + 2 * math.log(max(1, n_alike / UNPENALISED_KIND))


def _fills_its_cells(study: Study, term: Product) -> bool:
    cell: Floats = np.zeros(study.n_rows, np.intp)
    n_cells = 1
    for part in term.parts:
        if part.variable.levels and not isinstance(part, Linear):
            cell = cell * len(part.variable.levels) + study.columns[part.variable.name]
            n_cells *= len(part.variable.levels)
    return bool(np.bincount(cell, study.counts, n_cells).min() >= FEWEST_IN_A_CELL)
