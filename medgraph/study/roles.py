"""What the user says each column is for."""

import fnmatch
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress, filterfalse
from operator import methodcaller
from typing import Any

from medgraph.core.errors import MedgraphError, check_choice, nearest
from medgraph.reading.cells import clean_text, fold
from medgraph.reading.frames import refuse_repeated_name
from medgraph.study.no_treatment import NO_TREATMENT, refuse_treatment_options

TYPES = ("binary", "ordinal", "nominal", "count", "continuous", "survival")
ONLY = "only"  # ends a list of missing codes that is complete


class ColumnNames:
    """Finds a column by its name, whatever the letter case, spaces or underscores.

    An array has 500,000 columns, so the loops over names are left to `map` and `compress`.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self.names = dict.fromkeys(names)

    @cached_property
    def _folded(self) -> list[str]:
        return list(map(str.casefold, self.names))

    @staticmethod
    def _key(name: str) -> str:
        return fold(name).replace("_", " ")

    @cached_property
    def _rough_keys(self) -> list[str]:
        return _roughly(self.names)

    def find(self, name: object) -> str | None:
        text = clean_text(str(name))
        if text in self.names:
            return text
        near = compress(self.names, map(_roughly([text])[0].__eq__, self._rough_keys))
        alike = [known for known in near if self._key(known) == self._key(text)]
        return alike[0] if len(alike) == 1 else None

    def require(self, name: object, role: str) -> str:
        if isinstance(name, list | tuple | set | dict):
            raise MedgraphError(f"{role} takes one column's name, not {name!r}.")
        found = self.find(name)
        if found is None:
            refuse_repeated_name(name, self.names)
            raise MedgraphError(f"The data have no column '{name}' (given as {role}). {nearest(name, self.names)}")
        return found

    def require_all(self, names: object, role: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.require(name, role) for name in as_list(names)))

    def matching(self, pattern: object, role: str) -> list[str] | None:
        """The columns that a pattern or "all" stands for, by name so that column order is nothing. None for a name."""
        text = str(pattern)
        if self.find(text) is not None or not (text == "all" or set(text) & set("*?[")):
            return None
        wanted = "*" if text == "all" else text.casefold()
        found = list(compress(self.names, map(re.compile(fnmatch.translate(wanted)).match, self._folded)))
        if not found:
            raise MedgraphError(
                f"No column matches the pattern '{text}' (given as {role}). {nearest(text, self.names)}"
            )
        return sorted(sorted(found), key=str.casefold)

    def spelt_out(self, items: object, role: str) -> dict[str, None]:
        """The columns that these names and patterns stand for."""
        found: dict[str, None] = {}
        for item in as_list(items):
            found |= dict.fromkeys(self.matching(item, role) or [self.require(item, role)])
        return found


def _roughly(names: Iterable[str]) -> list[str]:
    """Equal for any two names that are spellings of one, and for a few others."""
    folded = map(str.casefold, map(partial(unicodedata.normalize, "NFKC"), names))
    return list(map(methodcaller("rstrip", "."), map(methodcaller("replace", "_", " "), folded)))


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


@dataclass(frozen=True, kw_only=True)
class ColumnSettings:
    """What the user says of single columns, by name. The missing codes of "*" hold for every column without its own."""

    types: Mapping[str, str] = field(default_factory=dict)
    levels: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    missing_codes: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def missing_codes_of(self, name: str) -> list[Any]:
        return [code for code in self._listed_for(name) or () if code != ONLY]

    def vouches_for(self, name: str) -> bool:
        """Whether the user says that every value which is not a declared code is real."""
        codes = self._listed_for(name)
        return codes is not None and (not codes or ONLY in codes)

    def _listed_for(self, name: str) -> Sequence[Any] | None:
        return self.missing_codes.get(name, self.missing_codes.get("*"))


@dataclass(frozen=True)
class Roles(ColumnSettings):
    """The roles, with every name checked and every pattern spelt out. docs/reference.md defines them."""

    treatment: str
    control: Any = None
    treated: Any = None
    outcome: str | None = None  # the primary one
    other_outcomes: tuple[str, ...] = ()
    events: Mapping[str, Any] = field(default_factory=dict)  # by outcome
    censored: tuple[Any, ...] = ()
    times: Mapping[str, str] = field(default_factory=dict)  # by outcome
    candidates: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()  # what exclude matches, but for the columns that have another role
    order: tuple[tuple[str, ...], ...] = ()
    baseline: tuple[str, ...] = ()
    confounders: tuple[str, ...] = ()
    auxiliary: tuple[str, ...] = ()
    count: str | None = None
    id: str | None = None
    visit: str | None = None
    cluster: str | None = None
    strata: str | None = None
    weights: str | None = None
    moderator: str | None = None  # one of the baseline
    eligible: str | None = None
    offset: str | Mapping[str, str] | None = None

    @property
    def has_treatment(self) -> bool:
        return self.treatment != NO_TREATMENT

    @property
    def outcomes(self) -> tuple[str, ...]:
        return () if self.outcome is None else (self.outcome, *self.other_outcomes)

    def rank(self, name: str) -> int | None:
        """The place of a candidate's group in the declared order."""
        return next((place for place, group in enumerate(self.order) if name in group), None)

    def comes_before(self, first: str, second: str) -> bool:
        one, other = self.rank(first), self.rank(second)
        return one is not None and other is not None and one < other


def resolve_roles(names: ColumnNames, given: Mapping[str, Any]) -> tuple[Roles, set[str]]:
    """The checked roles, and the columns that only a pattern brought in. Named mediators replace the candidates."""
    if given.get("treatment") is None:
        refuse_treatment_options(given)
    taken: dict[str, str] = {}

    def claim(value: object, role: str) -> str:
        name = names.require(value, role)
        can_be_baseline = taken.get(name) in ("cluster", "strata", "the moderator")
        if taken.setdefault(name, role) != role and not (role == "baseline" and can_be_baseline):
            raise MedgraphError(f"Column '{name}' is given both as {taken[name]} and as {role}. Give it one role.")
        return name

    single = ("treatment", "count", "id", "visit", "cluster", "strata", "weights", "eligible")
    resolved: dict[str, Any] = {
        role: claim(given[role], role) for role in single if given.get(role) is not None and given[role] is not False
    }
    resolved.setdefault("treatment", NO_TREATMENT)
    mediators = given.get("mediator")
    if outcomes := tuple(dict.fromkeys(claim(name, "outcome") for name in as_list(given.get("outcome")))):
        resolved |= {"outcome": outcomes[0], "other_outcomes": outcomes[1:]}
    resolved["events"] = _by_outcome(given.get("event"), "event", outcomes)
    times = _by_outcome(given.get("time"), "time", outcomes)
    resolved["times"] = {name: claim(column, "time") for name, column in times.items()}
    offset = given.get("offset")
    if isinstance(offset, Mapping):
        resolved["offset"] = {names.require(name, "offset"): claim(other, "offset") for name, other in offset.items()}
    elif offset is not None:
        resolved["offset"] = claim(offset, "offset")

    excluded = names.spelt_out(given.get("exclude"), "exclude")
    named_mediators = {names.find(item) for item in as_list(mediators)} if excluded else set()
    for item in as_list(given.get("exclude")) if named_mediators else ():
        if (name := names.find(item)) is not None and name in named_mediators:
            raise MedgraphError(f"Column '{name}' is given both as mediator and in exclude. Take it out of one.")

    def claim_all(value: object, role: str) -> tuple[dict[str, None], set[str]]:
        items = as_list(value)
        if excluded and role == "a candidate":
            items = [item for item in items if names.find(item) not in excluded]
        barred = () if role in ("baseline", "confounders") else excluded
        patterns = [names.matching(item, role) for item in items]
        named = {str(item): claim(item, role) for item, found in zip(items, patterns, strict=True) if found is None}
        chosen: dict[str, None] = {}
        for item, found in zip(items, patterns, strict=True):
            if found is None:
                chosen[named[str(item)]] = None
            else:
                free = dict.fromkeys(_without(_without(found, barred), taken), role)
                taken.update(free)
                chosen.update(dict.fromkeys(free))
        return chosen, set(chosen) - set(named.values())

    if given.get("moderator") is not None:
        resolved["moderator"] = claim(given["moderator"], "the moderator")
    for role in ("baseline", "confounders"):
        resolved[role] = tuple(claim_all(given.get(role), role)[0])
    if "moderator" in resolved and resolved["moderator"] not in resolved["baseline"]:
        resolved["baseline"] += (resolved["moderator"],)
    groups = [as_list(group) for group in as_list(given.get("order"))]
    wanted, role = mediators, "mediator"
    if mediators is None:
        wanted, role = given.get("candidates"), "a candidate"
        if wanted is None:
            ordered = [item for group in groups for item in group if names.find(item) not in resolved["confounders"]]
            wanted = ordered or (None if "outcome" in resolved else "all")
        if wanted is None:
            raise MedgraphError(
                "With an outcome named, name the candidates too (--candidates): the columns measured between treatment "
                "and outcome, as names, patterns such as 'V3.*', or 'all'. Later visits or restatements of the outcome "
                "would otherwise pass for mediators."
            )
    # Names are claimed before patterns. A column that patterns of both roles match is a candidate, unless by "all".
    auxiliary_items = as_list(given.get("auxiliary"))
    for items, own_role in ((auxiliary_items, "auxiliary"), (as_list(wanted) if auxiliary_items else [], role)):
        claim_all([item for item in items if names.matching(item, own_role) is None], own_role)
    if any(str(item) in ("all", "*") for item in as_list(wanted)):
        auxiliary, unnamed = claim_all(auxiliary_items, "auxiliary")
        candidates, by_pattern = claim_all(wanted, role)
    else:
        candidates, by_pattern = claim_all(wanted, role)
        auxiliary, unnamed = claim_all(auxiliary_items, "auxiliary")
    left_out = tuple(_without(excluded, taken))
    if left_out and not candidates:
        raise MedgraphError(f"exclude leaves no column as {role}. Exclude fewer, or name more.")
    order = _order(names, groups, candidates, resolved["confounders"], excluded, strict=mediators is None)
    settings = resolve_column_settings(names, given)
    # A stratum's or a cluster's number is only a label.
    labels = {name: "nominal" for name in resolved["baseline"] if taken[name] in ("cluster", "strata")}
    return Roles(
        **resolved,
        control=given.get("control"),
        treated=given.get("treated"),
        censored=tuple(as_list(given.get("censored"))),
        candidates=tuple(candidates),
        excluded=left_out,
        auxiliary=tuple(auxiliary),
        order=order,
        **vars(replace(settings, types={**labels, **settings.types})),
    ), by_pattern | unnamed


def _without(names: Iterable[str], others: Collection[object]) -> list[str]:
    return list(filterfalse(others.__contains__, names))


def _by_outcome(value: Any, role: str, outcomes: Sequence[str]) -> dict[str, Any]:
    """A setting that each outcome may have. Among several, it must say whose it is."""
    if value is None:
        return {}
    if not outcomes:
        what = "says which level of the outcome counts" if role == "event" else "is the follow-up of an outcome"
        raise MedgraphError(f"{role} {what}, so name the outcome too.")
    if not isinstance(value, Mapping):
        if len(outcomes) > 1:
            raise MedgraphError(
                f'With several outcomes, say whose {role} it is: {role}={{"{outcomes[0]}": {value!r}}} '
                f'(--{role} "{outcomes[0]}={value}").'
            )
        return {outcomes[0]: value}
    known = ColumnNames(outcomes)
    for name in value:
        if known.find(name) is None:
            raise MedgraphError(f"{role} names '{name}', which is not an outcome. {nearest(name, outcomes)}")
    return {known.require(name, role): setting for name, setting in value.items()}


def spare_candidates(names: ColumnNames, given: Mapping[str, Any], roles: Roles) -> list[str]:
    """The candidates that are given beside named mediators and have no other role. One that is no column is kept."""
    items = given.get("candidates")
    if items is None:
        items = [item for group in as_list(given.get("order")) for item in as_list(group)]
    offsets = roles.offset.values() if isinstance(roles.offset, Mapping) else [roles.offset]
    taken = {roles.treatment, *roles.outcomes, roles.count, roles.id, roles.eligible, *roles.times.values(), *offsets}
    taken |= {roles.visit, roles.cluster, roles.strata, roles.weights}
    taken |= {*roles.baseline, *roles.confounders, *roles.candidates, *roles.auxiliary, *roles.excluded}
    found = []
    for item in as_list(items):
        try:
            found += names.matching(item, "a candidate") or [names.require(item, "a candidate")]
        except MedgraphError:  # these roles may have been written for a wider table
            found.append(str(item))
    return _without(dict.fromkeys(found), taken)


def _order(
    names: ColumnNames,
    groups: list[list[Any]],
    candidates: Mapping[str, None],
    confounders: Sequence[str],
    excluded: Collection[str],
    strict: bool,
) -> tuple[tuple[str, ...], ...]:
    order, placed = [], set()
    for group in groups:
        members = []
        for item in group:
            found = names.matching(item, "order")
            for name in [names.require(item, "order")] if found is None else filter(candidates.__contains__, found):
                # A pattern stands for candidates alone, so a confounder is placed only by its name.
                can_be_placed = name in candidates or (found is None and name in confounders)
                if not can_be_placed and found is None and strict and name not in excluded:
                    raise MedgraphError(
                        f"order lists '{name}', which is not a candidate. Add it to the candidates or the confounders."
                    )
                if name in placed:
                    raise MedgraphError(f"order lists '{name}' twice. Put each candidate in one group.")
                if can_be_placed:
                    placed.add(name)
                    members.append(name)
        order.append(tuple(members))
    return tuple(filter(None, order))


def resolve_column_settings(names: ColumnNames, given: Mapping[str, Any]) -> ColumnSettings:
    """`types`, `levels` and `missing_codes`, each by column. A bare list of missing codes holds for every column."""
    settings: dict[str, Any] = {}
    for role in ("types", "levels", "missing_codes"):
        value = given.get(role)
        if role == "missing_codes" and value is not None and not isinstance(value, Mapping):
            value = {"*": value}
        if not isinstance(value, Mapping | None):
            raise MedgraphError(f"{role} takes a dictionary by column name, not {value!r}.")
        settings[role] = {
            name: setting if role == "types" else as_list(setting)
            for key, setting in (value or {}).items()
            for name in (["*"] if key == "*" else names.matching(key, role) or [names.require(key, role)])
        }
    for name, kind in settings["types"].items():
        check_choice(f"The type of '{name}'", kind, TYPES)
    if "*" in settings["types"] or "*" in settings["levels"]:
        raise MedgraphError("types and levels take column names, or patterns narrower than '*'.")
    return ColumnSettings(**settings)
