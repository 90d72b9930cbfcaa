"""Survival records that are not whole, or not one for each participant."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medgraph.core.arrays import Floats, Ints
from medgraph.core.errors import MedgraphError
from medgraph.core.phrases import counted
from medgraph.study.variables import Variable

NEARLY_ALL = 0.9


def blank_question(outcome: str, time: str, status: NDArray[Any], follow_up: Floats) -> str | None:
    """Follow-up that is given for one status alone cannot be imputed, as no row shows what it would be."""
    blank = ~(follow_up > 0)
    for code, who in enumerate(["were censored", "had the event"]):
        own, others = blank[status == code], blank[status == 1 - code]
        if len(own) > 1 and own.mean() >= NEARLY_ALL and len(others) and others.mean() < 0.5:
            return (
                f"The follow-up '{time}' is blank or zero for {own.sum():,} of the {len(own):,} who {who} by "
                f"'{outcome}', so only the others would be analysed. Fill in how long each was followed, or leave "
                "time (--time) out to analyse the status alone."
            )
    return None


def blank_cause_question(status: Variable, time: str, codes: NDArray[Any], follow_up: Floats) -> str | None:
    """Likewise where one of several causes lacks its times."""
    blank = ~(follow_up > 0)
    for code, cause in enumerate(status.levels[1:], 1):
        own, others = blank[codes == code], blank[(codes > 0) & (codes != code)]
        if len(own) > 1 and own.mean() >= NEARLY_ALL and len(others) and others.mean() < 0.5:
            return (
                f"The follow-up '{time}' is blank or zero for {own.sum():,} of the {len(own):,} with {status.name} = "
                f"{cause}, so that cause would be lost. Fill in when each had it."
            )
    return None


def blank_status_question(outcome: str, time: str, status: NDArray[Any], follow_up: Floats) -> str | None:
    blank = (status < 0) & (follow_up > 0)
    if np.any(status == 0) or blank.mean() < 0.1:
        return None
    return (
        f"The status '{outcome}' marks only events, and is blank in {blank.sum():,} rows that have a follow-up "
        f"'{time}'. If those people were censored, give them a status that says so. If it is unknown, use "
        'missing="drop" (--missing drop).'
    )


def visits_question(outcome: str, unit: str, people: Ints, status: NDArray[Any], follow_up: Floats) -> str | None:
    """Members of a cluster have events of their own. One person's rows copy a record, or lead up to its event."""
    rows = pd.DataFrame({"person": people, "event": status == 1, "time": follow_up})
    rows = rows[(people >= 0) & (status >= 0) & (follow_up >= 0)]
    by_person = rows.assign(event_time=rows["time"].where(rows["event"])).groupby("person")
    each = by_person.agg(
        n=("event", "size"),
        events=("event", "sum"),
        first=("time", "min"),
        last=("time", "max"),
        at=("event_time", "min"),
    )
    each = each[(each["n"] > 1) & (each["events"] > 0)]
    copied = each["first"] == each["last"]
    leads_up = (each["events"] == 1) & (each["at"] == each["last"])
    if (len(each) >= 3 and copied.mean() >= NEARLY_ALL) or (len(each) >= 10 and leads_up.mean() >= NEARLY_ALL):
        return (
            f"The survival record of '{outcome}' is repeated or continued at each visit of a participant '{unit}', so "
            "those who lasted longer would count more. To use every visit, give id and, as visit (--visit), the time "
            "of each measurement. Or keep one row each, with the whole follow-up and the visit at which the mediator "
            "was measured; a yes-or-no column given as eligible (--eligible) can pick those rows."
        )
    return None


def whole_records(outcome: str, people: Ints, status: NDArray[Any], follow_up: Floats) -> tuple[NDArray[Any], Floats]:
    """Each person's status and time, whether their rows repeat these, give them once, or lead up to them."""
    known, size = status >= 0, people.max() + 1
    last, time = np.full(size, -1, status.dtype), np.zeros(size)
    np.maximum.at(last, people[known], status[known])
    np.maximum.at(time, people[known], follow_up[known])
    if n_early := len(np.unique(people[(status > 0) & (follow_up < time[people])])):
        raise MedgraphError(
            f"The follow-up of {counted(n_early, 'participant')} goes on after their event in '{outcome}'. End it at "
            "the first event. If the status is the person's final one, give the whole follow-up on every row."
        )
    return last, time
