"""Words on what the terminal shows and saved files leave out."""

from collections.abc import Mapping, Sequence

from medgraph.core.phrases import counted, listed
from medgraph.study.rare_levels import FEWEST_PEOPLE
from medgraph.study.withholding import STAND_IN, Withheld

COLUMNS_SHOWN = 12
LEVELS_SHOWN = 20


def rare_level_words(rare: Mapping[str, Sequence[str]]) -> list[str]:
    """For the terminal. `rare` holds each column's rare levels, as they are to be shown."""
    if not rare:
        return []
    lines = [f"Levels that fewer than {FEWEST_PEOPLE} people hold (check their spelling, or group them):"]
    lines += [f"  {name}: {listed(rare[name], LEVELS_SHOWN)}" for name in list(rare)[:COLUMNS_SHOWN]]
    if len(rare) > COLUMNS_SHOWN:
        lines.append(f"  and those of {counted(len(rare) - COLUMNS_SHOWN, 'more column')}")
    return lines


def stand_in_words(withheld: Withheld) -> list[str]:
    """For the terminal: the key to the stand-ins."""
    rare = {
        name: [f"'{level}' ({stand_in})" for stand_in, level in levels.items()]
        for name, levels in withheld.levels.items()
    }
    if not rare:
        return []
    cure = "Results give these the names in brackets. To use their own, declare them with levels (--levels) and types."
    return [*rare_level_words(rare), cure]


def stand_ins(withheld: Withheld) -> dict[str, list[str]]:
    return {name: list(levels) for name, levels in withheld.levels.items()}


def omission_words(withheld: Withheld) -> list[str]:
    """For the report: that something is left out, but not what."""
    lines = []
    if withheld.levels:
        lines.append(
            f'In {listed(withheld.levels)}, a level that fewer than {FEWEST_PEOPLE} people hold is called "{STAND_IN}" '
            "with a number, as its name could say who they are."
        )
    if withheld.n_notes:
        lines.append(
            f"This report leaves out {counted(withheld.n_notes, 'note')} on how the data were read, as such notes can "
            "quote cells. The summary on the terminal has every note."
        )
    return lines
