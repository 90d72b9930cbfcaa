"""What becomes of a column that restates an outcome, which depends on the role that it was given."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from medgraph.core.arrays import Ints
from medgraph.core.notes import Note
from medgraph.study.assembly import Assembly
from medgraph.study.columns import Column
from medgraph.study.study import Helper

if TYPE_CHECKING:
    from medgraph.study.restatements import Restatement


def set_aside_restatements(
    assembly: Assembly, screened: Collection[str], cluster: Ints | None, n_left_out: int
) -> None:
    """A named mediator is refused. A doubtful case stays with a caution, as does one of a secondary outcome."""
    roles = assembly.roles
    for outcome in roles.outcomes:
        candidates = {name: assembly.columns[name] for name in roles.candidates if name in assembly.columns}
        for name, (reason, is_sure) in _found(assembly, candidates, outcome, cluster, n_left_out).items():
            if is_sure and name not in screened:
                assembly.questions.ask(
                    f"The mediator '{name}' restates the outcome '{outcome}': a rule such as a cut, a change of units "
                    "or a difference from baseline gives one from the other. It would seem to carry the whole effect. "
                    "Name a mediator that was measured apart from the outcome, and before it."
                )
            elif is_sure and outcome == roles.outcome:
                del assembly.columns[name]
                assembly.set_aside[name] = reason
            else:
                assembly.notes.append(Note("may_restate_outcome", name=name, is_sure=is_sure, why=reason))


def without_restatements(
    assembly: Assembly, helpers: Mapping[str, Helper], named: Collection[str], cluster: Ints | None
) -> dict[str, Helper]:
    """A column helps alike whichever role it had, so a restatement does so only if it is `named` as auxiliary."""
    columns = {name: Column(*helper) for name, helper in helpers.items() if name not in named}
    found = _found(assembly, columns, assembly.roles.outcome, cluster)
    if unused := [name for name, each in found.items() if each.is_sure]:
        assembly.notes.append(Note("restating_helpers", names=unused, outcome=assembly.roles.outcome))
    return {name: helper for name, helper in helpers.items() if name not in unused}


def _found(
    assembly: Assembly, columns: Mapping[str, Column], name: str | None, cluster: Ints | None, n_left_out: int = 0
) -> dict[str, Restatement]:
    from medgraph.study.restatements import restatements  # it loads SciPy, which inspect does without

    read = assembly.columns
    if name is None or name not in read:
        return {}
    source = read[name].variable.exposure
    baseline = [read[each] for each in assembly.roles.baseline if each in read]
    exposure = None if source is None else read[source].values
    return restatements(columns, read[name], exposure, baseline, assembly.counts, cluster, n_left_out)
