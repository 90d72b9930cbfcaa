"""The columns that are in no model, and are read only because they may help to impute those that are."""

from collections.abc import Collection, Sequence

from medgraph.core.errors import MedgraphError, UnusableColumn
from medgraph.core.notes import Note
from medgraph.study import suitability
from medgraph.study.assembly import Assembly
from medgraph.study.study import Helper
from medgraph.study.variables import is_constant

# A candidate that is set aside for one of these reasons cannot be compared between arms, but still holds information.
STILL_INFORMATIVE = ("mostly_missing", "absent_in_arm", "constant_in_arm")


def read_helpers(assembly: Assembly, spare: Sequence[str], by_pattern: Collection[str]) -> dict[str, Helper]:
    """The auxiliary columns, the `spare` candidates beside named mediators, and candidates that were set aside.

    An auxiliary column that the user named gets its questions. Any other that is doubtful is left out, with a note.
    """
    roles, helpers, unused = assembly.roles, {}, []
    set_aside = [name for name, reason in assembly.set_aside.items() if reason.kind in STILL_INFORMATIVE]
    for name in [*roles.auxiliary, *spare, *set_aside]:
        is_named = name in roles.auxiliary and name not in by_pattern
        try:
            helpers[name] = _read(assembly, name, is_named)
        except MedgraphError as error:
            if is_named:
                assembly.questions.ask(str(error))
            elif name not in set_aside:
                unused.append(name)
    if unused:
        assembly.notes.append(Note("unusable_helpers", names=unused))
    return {name: helper for name, helper in helpers.items() if not is_constant(helper.values)}


def _read(assembly: Assembly, name: str, is_named: bool) -> Helper:
    if name not in assembly.cells:
        raise MedgraphError(f"The data have no column '{name}'.")
    variable, values, questions = assembly.reader.read(assembly.cells[name], assembly.counts)
    if questions:
        raise MedgraphError(" ".join(questions))
    if not is_named and name not in assembly.roles.types and suitability.is_identifier(name, values):
        raise UnusableColumn(name, "is an identifier", "Leave it out.", Note("identifier"))
    return Helper(variable, values)
