"""Participants' text is taken out of a study before any stage sees it, so that no saved file can hold it."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from medgraph.core.notes import Note, WithheldReason, is_savable
from medgraph.study.rare_levels import rare_levels
from medgraph.study.study import Study

STAND_IN = "rare level"


@dataclass(frozen=True)
class Withheld:
    """What only the terminal shows."""

    notes: tuple[Note, ...]  # all of the study's, in full
    set_aside: Mapping[str, Note]  # likewise
    levels: Mapping[str, Mapping[str, Any]]  # by column, the level behind each stand-in

    @property
    def n_notes(self) -> int:
        return sum(not is_savable(note) for note in self.notes)

    def restored(self, message: str) -> str:
        """With each level in the place of its stand-in."""
        levels = {stand_in: level for column in self.levels.values() for stand_in, level in column.items()}
        return re.sub(rf"{STAND_IN} \d+", lambda found: str(levels.get(found[0], found[0])), message)


def withhold(study: Study, given: Mapping[str, Any]) -> tuple[Study, Withheld]:
    """The same numbers, with a stand-in for each rare level's name and no note that may quote a cell."""
    rare = rare_levels(study, given)
    taken = {str(level).casefold() for variable in study.variables.values() for level in variable.levels}
    stand_ins = (text for number in itertools.count(1) if (text := f"{STAND_IN} {number}") not in taken)
    variables = dict(study.variables)
    hidden: dict[str, dict[str, Any]] = {}
    for name, codes in rare.items():
        levels = list(variables[name].levels)
        hidden[name] = {}
        for code in codes:
            stand_in = next(stand_ins)
            hidden[name][stand_in], levels[code] = levels[code], stand_in
        variables[name] = replace(variables[name], levels=tuple(levels))

    safe = replace(
        study,
        variables=variables,
        notes=tuple(filter(is_savable, study.notes)),
        set_aside={name: why if is_savable(why) else WithheldReason() for name, why in study.set_aside.items()},
    )
    if study.roles.treatment in rare:
        safe = _with_arms_renamed(safe, study.treatment.levels)
    return safe, Withheld(study.notes, study.set_aside, hidden)


def _with_arms_renamed(study: Study, former: tuple[Any, ...]) -> Study:
    """The arms' names also stand in the contrasts, the counts of missing values and the reasons for setting aside."""
    treatment, arms = study.roles.treatment, study.treatment.levels
    renamed = dict(zip(former, arms, strict=True))
    contrasts = tuple(
        replace(each, label=f"{arms[int(each.treated)]} vs {arms[int(each.control)]}") for each in study.contrasts
    )
    counts = study.missing_counts
    if len(counts):
        labels = {f"{treatment} = {old}": f"{treatment} = {new}" for old, new in renamed.items()}
        counts = counts.assign(arm=counts["arm"].map(labels))
    set_aside = {
        name: why.with_facts(arm=renamed[why.facts["arm"]]) if "arm" in why.facts else why
        for name, why in study.set_aside.items()
    }
    return replace(study, contrasts=contrasts, missing_counts=counts, set_aside=set_aside)
