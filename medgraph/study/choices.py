"""The choices that building a study made for the user, in the form that would make them again."""

from collections.abc import Mapping
from typing import Any

from medgraph.core.errors import MedgraphError
from medgraph.study.building import build_study
from medgraph.study.study import Study
from medgraph.study.variables import Variable
from medgraph.study.withholding import Withheld


def levels_used(data: object, given: Mapping[str, Any], study: Study, withheld: Withheld) -> dict[str, Any]:
    """`control` and `event`, and `treated` for a continuous exposure. A rare level is left to be chosen again."""
    contrast, arms = study.contrasts[0], study.treatment.levels
    levels: dict[str, Any] = (
        {"control": arms[0]} if arms else {"control": contrast.control, "treated": contrast.treated}
    )
    stand_ins = {stand_in for column in withheld.levels.values() for stand_in in column}
    levels = {name: level for name, level in levels.items() if level not in stand_ins}
    outcomes = [study.variables[name] for name in study.roles.outcomes]
    events = {
        outcome.name: outcome.event
        for outcome in outcomes
        if _takes_an_event(data, given, study, outcome) and outcome.event not in stand_ins
    }
    if events:
        levels["event"] = events if len(outcomes) > 1 else events[outcomes[0].name]
    return levels


def types_chosen(study: Study) -> dict[str, str]:
    """Of the columns whose type the user's own arguments do not settle."""
    settled = {*study.roles.types, *study.roles.levels, *study.exposures}
    settled |= {name for name, variable in study.variables.items() if variable.column != name}  # earlier visits
    return {name: variable.type for name, variable in study.shown_variables.items() if name not in settled}


def _takes_an_event(data: object, given: Mapping[str, Any], study: Study, outcome: Variable) -> bool:
    """Dropping incomplete rows can leave two levels of a column that has more, and `event` is refused for that."""
    if outcome.type != "binary" or not any(note.kind == "dropped_incomplete" for note in study.notes):
        return outcome.type in ("binary", "survival")
    try:
        build_study(data, {**given, "event": {**study.roles.events, outcome.name: outcome.event}})
    except MedgraphError:
        return False
    return True
