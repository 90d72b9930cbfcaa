"""An imputation's own draws made again, on the same random numbers, with one column shifted."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from medgraph.core.arrays import Floats, moments
from medgraph.families.family import Response
from medgraph.missing.equation import Conditional
from medgraph.regression.design import design
from medgraph.regression.terms.term import Term
from medgraph.study.study import Study


class Drawn(NamedTuple):
    """One arm's imputed values of a column, and all that they came from."""

    conditional: Conditional
    coefficients: Floats
    random_state: Mapping[str, Any]
    response: Response

    @classmethod
    def of(cls, conditional: Conditional, coefficients: Floats, rng: np.random.Generator) -> Drawn:
        return cls(conditional, coefficients, rng.bit_generator.state, conditional.draw(rng))

    def write_shifted(self, study: Study, shift: Floats | float) -> None:
        stream = np.random.PCG64(0)
        stream.state = self.random_state  # type: ignore[assignment]
        self.conditional.write(study, self.conditional.draw(np.random.Generator(stream), shift))


class Follower(NamedTuple):
    """The imputed outcomes, and how their linear predictor depends on the shifted column."""

    drawn: Drawn
    terms: Sequence[Term]
    coefficients: Floats  # the terms' columns x equations
    values: Mapping[str, Floats]  # of the terms' variables, where the outcome is missing

    def follow(self, study: Study, name: str) -> None:
        moved = {**self.values, name: study.values(name)[self.drawn.conditional.rows]}
        change = design(self.terms, moved) - design(self.terms, self.values)
        self.drawn.write_shifted(study, self.coefficients.T @ change)


class Replay(NamedTuple):
    drawn: Drawn
    outcome: Follower | None
    earlier: tuple[Drawn, ...] = ()  # of the same column at other visits


def shifted(observed: Study, completed: Study, replays: Iterable[Replay], name: str, shift: float) -> Study:
    """`shift` is in SDs of the observed values, or on the family's log scale. An imputed outcome follows its causes."""
    study = replace(completed, columns={each: column.copy() for each, column in completed.columns.items()})
    for last, outcome, earlier in replays:
        for drawn in (*earlier, last):
            family = drawn.conditional.family
            values = observed.columns[family.variable.name]
            unit = 1.0 if family.is_discrete else moments(values, observed.weights)[1] / family.unit
            drawn.write_shifted(study, family.shift_in_eta(np.array([shift * unit])))
        if outcome is not None:
            outcome.follow(study, name)
    return study
