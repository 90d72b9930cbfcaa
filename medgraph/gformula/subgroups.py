"""A moderator's subgroups, or its chosen values, and the differences between their effects."""

import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError
from medgraph.regression.terms.term import present
from medgraph.study.roles import as_list
from medgraph.study.study import Study
from medgraph.study.variables import Variable, is_absent, is_constant

EVERYONE, SLOPE = "all", "slope"
MOST_SUBGROUPS = 12
# In each arm of each subgroup.
FEWEST_OBSERVATIONS = 10
FEWEST_UNITS = 3


class Comparison(NamedTuple):
    """The effects at one value of the moderator less those at another, over `step`."""

    value: float
    reference: float
    step: float = 1.0


@dataclass(frozen=True)
class Subgroups:
    """A value is a number, or the place of a level."""

    moderator: Variable
    values: Mapping[str, float]  # by label
    comparisons: Mapping[str, Comparison]  # likewise

    @property
    def needed(self) -> list[float]:
        """The values at which effects must be computed."""
        compared = (value for each in self.comparisons.values() for value in (each.value, each.reference))
        return list(dict.fromkeys([*self.values.values(), *compared]))

    def compared(self, draws: Mapping[float, Floats], is_ratio: bool) -> Iterator[tuple[str, Floats]]:
        """Each comparison of one effect, draw by draw. Ratios give a ratio of ratios."""
        for label, (value, reference, step) in self.comparisons.items():
            if is_ratio:
                yield label, np.exp(np.clip((np.log(draws[value]) - np.log(draws[reference])) / step, -700, 700))
            else:
                yield label, (draws[value] - draws[reference]) / step


def with_numeric_moderator(study: Study, at: Any) -> Study:
    """A number with few values is read as ordinal. Unless the user declared that, `at` says that it is a scale."""
    roles, name = study.roles, study.roles.moderator
    if at is None or name is None or name in roles.types or name in roles.levels:
        return study
    variable = study.variables[name]
    if variable.type != "ordinal" or not all(map(_is_number, variable.levels)):
        return study
    values = np.array([*variable.levels, np.nan], float)[study.columns[name]]
    return replace(
        study,
        variables={**study.variables, name: Variable(name, "continuous")},
        columns={**study.columns, name: values},
    )


def subgroups_of(study: Study, at: Any) -> Subgroups | None:
    """None without a moderator. It refuses whatever would give no sound comparison."""
    name = study.roles.moderator
    if name is None:
        if at is not None:
            raise MedgraphError("at gives values of a moderator, so name that too (--moderator).")
        return None
    if name not in study.roles.baseline or is_constant(study.columns[name]):
        raise MedgraphError(f"The moderator '{name}' is the same in every row, so there is nothing to compare.")
    study = with_numeric_moderator(study, at)
    if not study.variables[name].levels:
        return _at_values(study, name, at)
    if at is not None:
        raise MedgraphError(
            f"at is for a continuous moderator, but '{name}' has levels, and each of them is reported. Leave at out."
        )
    _check_sizes(study, name)
    return _by_level(study.variables[name])


def _by_level(moderator: Variable) -> Subgroups:
    labels = [str(level) for level in moderator.levels]
    every = [EVERYONE, *labels, *(f"{label} - {labels[0]}" for label in labels[1:])]
    if len(set(every)) < len(every):
        labels = [f"{moderator.name} = {label}" for label in labels]
    values = {label: float(code) for code, label in enumerate(labels)}
    return Subgroups(moderator, values, _against_the_first(values))


def _against_the_first(values: Mapping[str, float]) -> dict[str, Comparison]:
    (first, reference), *others = values.items()
    return {f"{label} - {first}": Comparison(value, reference) for label, value in others}


def _at_values(study: Study, name: str, at: Any) -> Subgroups:
    low, middle, high = quantiles(study, name, [0.25, 0.5, 0.75])
    if low == high:  # most people share one value
        low, high = quantiles(study, name, [0.05, 0.95])
    if low == high:
        low, high = quantiles(study, name, [0, 1])
    chosen = [low, middle, high] if at is None else _checked_values(study, name, at)
    values = {f"{value:z.12g}": value for value in chosen}
    comparisons = _against_the_first(values) | {SLOPE: Comparison(high, low, high - low)}
    return Subgroups(study.variables[name], values, comparisons)


def quantiles(study: Study, name: str, shares: Sequence[float]) -> list[float]:
    """Rounded to the third digit of their range, so that a short label is the very value that was used."""
    values, weights = present(study, name)
    found = np.quantile(values, shares, weights=weights, method="inverted_cdf")
    decimals = 2 - math.floor(math.log10(np.ptp(found) or np.ptp(values)))
    return [float(np.clip(round(value, decimals), values.min(), values.max())) for value in found.tolist()]


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _checked_values(study: Study, name: str, at: Any) -> list[float]:
    given, values = as_list(at), present(study, name)[0]
    if isinstance(at, Mapping) or not 0 < len(given) <= MOST_SUBGROUPS or not all(map(_is_number, given)):
        raise MedgraphError(f"at takes 1 to {MOST_SUBGROUPS} numbers, which are values of '{name}', not {at!r}.")
    for value in given:
        if not values.min() <= value <= values.max():
            raise MedgraphError(
                f"at holds {value:g}, but '{name}' runs from {values.min():g} to {values.max():g}, so the data say "
                "nothing of the effects there. Give values within that range."
            )
    return [float(value) for value in given]


def _check_sizes(study: Study, name: str) -> None:
    """A subgroup's effects rest on its own people in each arm, who have an outcome."""
    moderator, roles = study.variables[name], study.roles
    cure = "Merge levels, or leave those rows out"
    if all(map(_is_number, moderator.levels)) and len(moderator.levels) > 2:
        cure += f', or if it is a scale, declare it so: types={{"{name}": "continuous"}} (--types {name}=continuous)'
    if len(moderator.levels) > MOST_SUBGROUPS:
        raise MedgraphError(
            f"The moderator '{name}' has {len(moderator.levels)} levels, and at most {MOST_SUBGROUPS} are compared. "
            f"{cure}."
        )
    has_outcomes = ~np.any([is_absent(study.columns[each]) for each in roles.outcomes], axis=0)
    arms = [f" of the arm {roles.treatment} = {level}" for level in study.treatment.levels] or [""]
    for code, level in enumerate(moderator.levels):
        for arm, where in enumerate(arms):
            rows = (study.columns[name] == code) & (study.arms() == arm) & has_outcomes
            sizes = [(round(study.counts[rows].sum()), FEWEST_OBSERVATIONS, "observations with an outcome")]
            if study.cluster is not None:
                units = f"values of '{roles.cluster or roles.id}'"
                sizes.append((len(np.unique(study.cluster[rows])), FEWEST_UNITS, units))
            for size, fewest, what in sizes:
                if size < fewest:
                    raise MedgraphError(
                        f"The subgroup {name} = {level}{where} is too small for effects of its own: it needs {fewest} "
                        f"{what}, and has {size}. {cure}."
                    )
