"""Which levels of a survival status mean censored, which is the event, and which compete with it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from medgraph.core.errors import MedgraphError, nearest, quoted
from medgraph.study.columns import Column
from medgraph.study.meanings import likely_censored, likely_event
from medgraph.study.questions import answer
from medgraph.study.roles import Roles
from medgraph.study.variables import ABSENT, CENSORED, Variable, level_key

MOST_CAUSES = 6


def censored_codes(status: Variable, values: Sequence[Any]) -> list[int]:
    """Of those values that the status has."""
    codes = set()
    for value in values:
        with suppress(MedgraphError):
            codes.add(status.code_of(value, "censored"))
    return sorted(codes)


def nobody_censored(status: Variable, roles: Roles) -> bool:
    """Where everyone had some event, the usual name of a level that no row has says so. Any other may be a slip."""
    is_usual = {level_key(value) for value in roles.censored} in ({level_key(0)}, {CENSORED})
    is_alone = list(roles.types.values()).count("survival") == 1
    return is_usual and is_alone and status.name in roles.events and not censored_codes(status, roles.censored)


def check_censored(statuses: Sequence[Variable], roles: Roles) -> None:
    """A misspelt level would otherwise pass for a competing cause."""
    for value in roles.censored:
        if not any(censored_codes(status, [value]) or nobody_censored(status, roles) for status in statuses):
            levels = [level for status in statuses for level in status.levels]
            raise MedgraphError(
                f"censored is {value!r}, not a level of {quoted([status.name for status in statuses])}. "
                f"{nearest(value, levels)} If nobody was censored, name the event and say censored=0 (--censored 0)."
            )


def with_causes(column: Column, roles: Roles) -> Column:
    """The status coded 0 for censored, 1 for the event, and from 2 for the causes that compete with it."""
    status, values, _ = column
    name, levels, censored = status.name, status.levels, censored_codes(status, roles.censored)
    named = status.code_of(roles.events[name], "event") if name in roles.events else None
    if not censored and not nobody_censored(status, roles):
        raise _status_question(status, roles, [], named)
    causes = [code for code in range(len(levels)) if code not in censored]
    if named in censored:
        raise MedgraphError(f"{name} = {levels[named]} is given both as the event and as censored. Give it one role.")
    if not causes:
        raise MedgraphError(f"censored lists every level of '{name}', so none is left to be the event.")
    if len(causes) > MOST_CAUSES:
        raise MedgraphError(
            f"The status '{name}' has {len(causes)} levels that are not censored, and medgraph takes at most "
            f"{MOST_CAUSES} causes. Group those that compete with the event: that leaves its risk as it is."
        )
    if named is None and len(causes) > 1:
        raise _status_question(status, roles, censored, None)
    causes.sort(key=lambda code: code != named)
    if len(censored) != 1 and any(level_key(levels[code]) == CENSORED for code in causes):
        raise MedgraphError(f"The status '{name}' has a level '{CENSORED}'. List it in censored (--censored) too.")
    recoded = np.zeros(len(levels) + 1, np.int16)
    recoded[causes], recoded[ABSENT] = np.arange(1, len(causes) + 1), ABSENT
    first = levels[censored[0]] if len(censored) == 1 else CENSORED
    return Column(replace(status, levels=(first, *(levels[code] for code in causes))), recoded[values])


def _status_question(status: Variable, roles: Roles, censored: list[int], event: int | None) -> MedgraphError:
    name, levels = status.name, status.levels
    asked = "Which is the event?" if censored else "Which mean censored?"
    if not censored and event is None:
        asked = "Which mean censored, and which is the event?"
    others = [code for code in range(len(levels)) if code != event]
    censored = censored or [code for code in likely_censored(status) if code != event][: len(levels) - 1] or others[:1]
    if event is None:
        event = likely_event(status, [code for code in others if code not in censored])
    words, chosen = [levels[code] for code in censored], levels[event]
    keyword, option = (repr({name: chosen}), f"{name}={chosen}") if roles.other_outcomes else (repr(chosen), chosen)
    options = "--censored " + " ".join(f'"{word}"' for word in words)
    return MedgraphError(
        f"The status '{name}' has the levels {quoted(levels)}. {asked} Any other level competes with the event. "
        f'The likely answer is censored={words!r}, event={keyword} ({options} --event "{option}"). '
        f"Declare a level that means no answer with {answer('missing_codes', name, ['VALUE'])}."
    )
