"""The right-hand sides that a user writes, such as ["arm", "log(m)", "spline(age)", "arm:m"].

The text is only ever matched against the names of columns and of kinds of term. It is never evaluated.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from medgraph.core.errors import MedgraphError, nearest
from medgraph.families import USUAL_FAMILY
from medgraph.regression.design import main_term
from medgraph.regression.specification import causal_order
from medgraph.regression.terms.log import Log
from medgraph.regression.terms.product import Product
from medgraph.regression.terms.term import Basis, Term, present
from medgraph.study.roles import ColumnNames, as_list
from medgraph.study.study import Study

GROUPS = ("mediator", "outcome")
CALL = re.compile(r"\s*(\w+)\s*\((.*)\)\s*", re.DOTALL)


class Part(NamedTuple):
    column: str
    function: str | None = None


class Written(NamedTuple):
    text: str
    parts: tuple[Part, ...]  # one, or the two of a product

    @property
    def columns(self) -> set[str]:
        return {part.column for part in self.parts}


def written_terms(study: Study, given: object) -> dict[str, list[Term]]:
    """By response. `given` maps a modelled column's name, or "mediator" or "outcome", to the texts of its terms."""
    if given is None:
        return {}
    roles, responses = study.roles, list(causal_order(study))
    groups = {"mediator": roles.candidates, "outcome": responses[-1:]}
    parsed = parse_terms(given, [roles.treatment, *roles.baseline, *responses], responses)
    terms: dict[str, list[Written]] = {}
    for key in sorted(parsed, key=lambda key: key not in groups):  # a name overrides its group
        terms |= dict.fromkeys(groups.get(key, [key]), parsed[key])
    for response, written in terms.items():
        _check_order(response, written, responses)
        if not written and not USUAL_FAMILY[study.variables[response].type].has_intercept:
            raise MedgraphError(f"The model of '{response}' has no intercept, so give it at least one term.")
    return {response: _built(study, written, responses) for response, written in terms.items()}


def parse_terms(given: object, columns: Collection[str], responses: Collection[str]) -> dict[str, list[Written]]:
    """By group or by response, with every name spelt as in the data."""
    if not isinstance(given, Mapping):
        raise MedgraphError('terms takes a dictionary by model, such as {"outcome": ["arm", "spline(age)", "m"]}.')
    names, parsed = ColumnNames(columns), dict[str, list[Written]]()
    for key, texts in given.items():
        model = key if key in GROUPS else ColumnNames(responses).find(key)
        if model is None:
            raise MedgraphError(f"terms names '{key}', which has no model. {nearest(key, [*GROUPS, *responses])}")
        if model in parsed:
            raise MedgraphError(f"terms gives the model of '{model}' twice. Keep one.")
        if texts is None or isinstance(texts, Mapping) or not all(isinstance(text, str) for text in as_list(texts)):
            raise MedgraphError(f'The terms for \'{key}\' must be a list of texts, such as ["arm", "log(m)"].')
        seen: dict[frozenset[Part], Written] = {}
        for text in as_list(texts):
            written = Written(text, _parts_of(text, names, model))
            if len(written.columns) < len(written.parts):
                raise MedgraphError(f"The term '{text}' multiplies a column by itself. For a curve, use spline().")
            if (earlier := seen.setdefault(frozenset(written.parts), written)) is not written:
                raise MedgraphError(f"The terms for '{key}' hold '{earlier.text}' twice. Remove '{text}'.")
        parsed[model] = list(seen.values())
    return parsed


def _kinds() -> dict[str, type[Basis]]:
    """By the function's name."""
    kinds = Basis.__subclasses__()
    for kind in kinds:  # grows as it is read
        kinds += kind.__subclasses__()
    return {kind.function: kind for kind in reversed(kinds) if kind.function}


def _part_of(text: str, names: ColumnNames) -> Part | None:
    """A column's own name wins over any other reading."""
    if (column := names.find(text)) is not None:
        return Part(column)
    call = CALL.fullmatch(text)
    if call and call[1].casefold() in _kinds() and (column := names.find(call[2])) is not None:
        return Part(column, call[1].casefold())
    return None


def _parts_of(text: str, names: ColumnNames, model: str) -> tuple[Part, ...]:
    if part := _part_of(text, names):
        return (part,)
    # A name may hold colons, so each one is tried as the sign of the product.
    cuts = [(text[: colon.start()], text[colon.end() :]) for colon in re.finditer(":", text)]
    readings = [(one, other) for a, b in cuts if (one := _part_of(a, names)) and (other := _part_of(b, names))]
    if len(readings) == 1:
        return readings[0]
    problem = "It can be read as two different products. Rename one of its columns."
    if not readings:
        problem = _why_unreadable(text, cuts, names)
    raise MedgraphError(f"The term '{text}' in the terms for '{model}' cannot be read. {problem}")


def _why_unreadable(text: str, cuts: Sequence[tuple[str, str]], names: ColumnNames) -> str:
    if cuts and all(_part_of(piece, names) for piece in text.split(":")):
        return "A product takes two columns, and no more."
    unread = [other for cut in cuts for one, other in (cut, cut[::-1]) if _part_of(one, names)]
    word = min(unread, key=len, default=text).strip()
    if call := CALL.fullmatch(word):
        if call[1].casefold() in _kinds():
            word = call[2].strip()
        elif names.find(call[2]):
            return f"There is no function '{call[1]}'. {nearest(call[1], sorted(_kinds()))}"
    problem = f"No column '{word}' can be a predictor in this analysis. {nearest(word, names.names)}"
    if set(word) & set("+*~^"):
        problem += " List the terms one by one, each as a column, function(column) or a:b."
    return problem


def _check_order(response: str, written: Sequence[Written], responses: Sequence[str]) -> None:
    for term in written:
        if response in term.columns:
            raise MedgraphError(f"The model of '{response}' cannot hold '{term.text}', which is its own response.")
        for later in sorted(term.columns.intersection(responses[responses.index(response) :])):
            raise MedgraphError(
                f"The model of '{response}' cannot hold '{term.text}', because '{later}' comes after it. "
                f"The models run in the order {', '.join(responses)}. Remove the term, or change order."
            )


def _built(study: Study, written: Sequence[Written], responses: Sequence[str]) -> list[Term]:
    """A spline brings its straight line with it, which is held once if the user lists that too."""
    bases = {part: _bases(study, part, responses) for term in written for part in term.parts}
    mains = {basis.name for term in written if len(term.parts) == 1 for basis in bases[term.parts[0]]}

    def beside(basis: Basis, other: Basis) -> Basis:
        """Centring one part adds a multiple of the other to the product, which only that one's main term absorbs."""
        return basis if other.name in mains else replace(basis, center=np.zeros_like(basis.center))

    terms: dict[frozenset[str], Term] = {}
    for term in written:
        for parts in product(*(bases[part] for part in term.parts)):
            built = parts[0] if len(parts) == 1 else Product(beside(*parts), beside(*parts[::-1]))
            terms.setdefault(frozenset(part.name for part in parts), built)
    return list(terms.values())


def _bases(study: Study, part: Part, responses: Sequence[str]) -> list[Basis]:
    name = part.column
    if part.function is None:
        return [main_term(study, name)]
    kind = _kinds()[part.function]
    if kind is Log and name in responses and study.variables[name].type == "count":
        raise MedgraphError(f"log({name}) cannot be used, as the model of the count '{name}' can give zero.")
    with np.errstate(all="ignore"):
        bases = kind.as_written(study, name)
        if not all(np.isfinite(basis.raw(present(study, name)[0])).all() for basis in bases):
            raise MedgraphError(f"{part.function}({name}) is not defined for every value of '{name}'.")
    return bases
