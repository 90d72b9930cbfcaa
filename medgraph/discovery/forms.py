"""The curves and products of discovery's regressions. They are chosen once, and every subsample uses them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from medgraph.regression.terms.spline import Spline
from medgraph.regression.terms.term import Term


@dataclass(frozen=True, eq=False)
class LinkForms:
    """Both mappings are by response. A spline comes in pieces, so that responses can share its columns."""

    # Terms of the variables that are adjusted for. They never leave the response's regression.
    adjustments: Mapping[str, Sequence[Term]] = field(default_factory=dict)
    # By predictor, what its link may add to a line: a curve, or a slope for each arm.
    extensions: Mapping[str, Mapping[str, Sequence[Term]]] = field(default_factory=dict)

    def all_adjustments(self) -> list[Term]:
        return list(dict.fromkeys(term for terms in self.adjustments.values() for term in terms))

    def all_extensions(self) -> dict[str, list[Term]]:
        """By predictor, for any response."""
        found: dict[str, list[Term]] = {}
        for by_predictor in self.extensions.values():
            for name, terms in by_predictor.items():
                found[name] = list(dict.fromkeys([*found.get(name, ()), *terms]))
        return found

    def by_response(self) -> dict[str, list[Term]]:
        """Everything that each regression holds beyond lines and factors, with each spline in one piece."""
        return {
            name: _joined([*terms, *(term for each in self.extensions.get(name, {}).values() for term in each)])
            for name, terms in self.adjustments.items()
        }


def _joined(terms: Sequence[Term]) -> list[Term]:
    whole: list[Term] = []
    for term in terms:
        if isinstance(term, Spline) and term.first > 0:
            earlier = whole.pop()
            assert isinstance(earlier, Spline)
            mixing = np.vstack([np.pad(earlier.mixing, ((0, 0), (0, len(term.labels)))), term.mixing])
            term = replace(term, center=np.zeros(len(mixing)), scale=np.ones(len(mixing)), mixing=mixing, first=0)
        whole.append(term)
    return whole


def finer_columns(terms: Iterable[Term]) -> int:
    """How many columns only refine a curve that has a first one."""
    return sum(len(term.labels) for term in terms if isinstance(term, Spline) and term.first > 0)
