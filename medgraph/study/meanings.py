"""Which level is the control and which the event, by one rule for text, categoricals and labelled codes."""

import re
from collections.abc import Sequence

from medgraph.core.errors import MedgraphError, quoted
from medgraph.reading.cells import fold
from medgraph.study.names import names_censoring
from medgraph.study.variables import Variable

_NEGATION = {"no", "not", "non", "none", "never", "without", "free"}
_CONTROL = re.compile(
    r"controls?|ctrl|ctl|placebo|pbo|sham|vehicle|usual|routine|conventional|tau|standard|soc|wait(ing)?(list)?|comparator|"
    r"saline|observation|comparison|reference|untreated|unexposed|false|absent|negative"
)
# These add nothing to the name of a control, as in "treatment as usual" and "no intervention".
_FILLER = {"group", "arm", "condition", "care", "treatment", "therapy", "intervention", "as", "of", "list", "only",
           "alone"}  # fmt: skip
_EVENT = re.compile(r"yes|true|present|positive|abnormal|event|dead|death|died|deceased")
_NO_EVENT = re.compile(r"false|absent|negative|censor\w*|alive|living|surviv(e|ed|or|ing)|lost")
# Non-invasive ventilation and Self-control training may well be the treatment.
_IN_A_COMPOUND = re.compile(r"\bnon|\bno-|\bfree\b|\w-control|\w \w+ control$|\w control \w(?!roup|rm|ondition)")
_FLAGS = (
    {"yes", "y", "true", "t", "1", "checked", "ja", "oui", "si", "sí", "sì", "sim"},
    {"no", "n", "false", "f", "0", "unchecked", "nein", "nee", "nej", "non", "não"},
)
NAMES_IT, CONTAINS_IT = 2, 1


def _words(levels: Sequence[object]) -> list[set[str]]:
    """The words of each label. A prefix negates only beside the word that it negates: Unchecked, but not Unit."""
    labels = [re.findall(r"[^\W_]+", fold(str(level))) for level in levels]
    known = {word for label in labels for word in label}

    def parts(word: str) -> list[str]:
        for prefix in ("non", "not", "no", "un", "in"):
            stem = word.removeprefix(prefix)
            if stem != word and len(stem) > 2 and (stem in known or prefix == "non" != word[:-1]):
                return ["not", stem]
        return [word]

    labels = [{"n": ["no"], "y": ["yes"]}.get(" ".join(label), label) for label in labels]
    return [{part for word in label for part in parts(word)} for label in labels]


def _control_evidence(words: set[str], others: list[set[str]]) -> int:
    shared = words.intersection(*others)  # what every arm gets, as in CBT + TAU and Drug + TAU, tells nothing

    def hints(among: set[str]) -> set[str]:
        return {word for word in among if word in _NEGATION or _CONTROL.fullmatch(word)}

    own = words - shared
    if any(hints(among) and among <= hints(among) | _FILLER for among in (words, own)):
        return NAMES_IT
    return CONTAINS_IT if hints(own) else 0


def _base_of_add_ons(labels: list[str], words: list[set[str]]) -> int | None:
    """In an add-on trial, the arm that the others add to."""
    plain = [place for place, label in enumerate(labels) if not re.search(r"[+&]|\b(plus|and|with)\b", label)]
    return plain[0] if len(plain) == 1 and all(words[plain[0]] - _FILLER <= other for other in words) else None


def control_of(treatment: Variable) -> int:
    """The place of the control among the levels."""
    levels = treatment.levels
    if not any(isinstance(level, str) for level in levels):
        return 0
    labels, words = [fold(str(level)) for level in levels], _words(levels)
    evidence = [_control_evidence(own, words[:place] + words[place + 1 :]) for place, own in enumerate(words)]
    base = _base_of_add_ons(labels, words)
    if base is not None and max(evidence) < NAMES_IT:
        return base
    if not any(evidence):
        return 0
    best = [place for place, own in enumerate(evidence) if own == max(evidence)]
    is_plain = max(evidence) == NAMES_IT or not _IN_A_COMPOUND.search(labels[best[0]])
    if len(best) == 1 and is_plain and base in (None, best[0]):
        return best[0]
    raise MedgraphError(
        f"Which of {quoted(levels)} in '{treatment.name}' is the control? The labels do not settle it. "
        f'Say so with control, as in control="{levels[best[0]]}" (--control "{levels[best[0]]}").'
    )


def tells_control(levels: Sequence[object]) -> bool:
    """Whether the arms' labels say which is the control. Of numbers, only a zero does."""
    if not any(isinstance(level, str) for level in levels):
        return levels[0] == 0
    labels, words = [fold(str(level)) for level in levels], _words(levels)
    return bool(_control_evidence(words[0], words[1:])) or _base_of_add_ons(labels, words) is not None


def _direction(words: set[str]) -> int:
    """1 for a label that tells of an event, -1 for one that tells of none, and otherwise 0."""
    yes, no = (any(pattern.fullmatch(word) for word in words) for pattern in (_EVENT, _NO_EVENT))
    if not words & _NEGATION:
        return yes - no
    # "Not alive" is a double negative, and "Alive, no relapse" is not.
    rest = words - _NEGATION - {"did", "is", "was"}
    return 1 if no and len(rest) == 1 and words & {"not", "non"} else -1


def _flag(level: object) -> bool | None:
    text = format(level, "g") if isinstance(level, float) else fold(str(level)).casefold()
    return True if text in _FLAGS[0] else False if text in _FLAGS[1] else None


def beside_yes_and_no(variable: Variable) -> list[object]:
    """The other levels of a variable that has both a yes and a no, such as "Unknown" or a second spelling."""
    flags = [_flag(level) for level in variable.levels]
    if True not in flags or False not in flags:
        return []
    return [level for level, flag in zip(variable.levels, flags, strict=True) if flag is None or flags.count(flag) > 1]


def event_of(outcome: Variable) -> int | None:
    """The place of the event among one or two levels. None for a lone level that is no event."""
    levels, timed = outcome.levels, outcome.type == "survival"
    flags = [_flag(level) for level in levels]
    if None not in flags and len(set(flags)) == len(flags):
        if timed and names_censoring(outcome.name):
            raise _which_event(outcome, "By its name the column flags those who did not have the event.")
        return flags.index(True) if True in flags else None
    directions = [_direction(words) for words in _words(levels)]
    if len(levels) == 1:
        return 0 if directions[0] > 0 else None
    if directions[0] != directions[1]:
        return directions.index(max(directions))
    if directions[0]:
        raise _which_event(outcome, "The labels point both ways.")
    if timed:
        raise _which_event(outcome, "These values do not say who was censored.")
    return 1


def likely_censored(status: Variable) -> list[int]:
    """The places of the levels that seem to tell of no event. They are only ever proposed."""
    return [
        place
        for place, (level, words) in enumerate(zip(status.levels, _words(status.levels), strict=True))
        if _flag(level) is False or (_direction(words) < 0 and not any(map(_EVENT.fullmatch, words)))
    ]


def likely_event(status: Variable, among: Sequence[int]) -> int:
    """The first of these places that is not plainly for other causes."""
    words = _words(status.levels)
    return min(among, key=lambda place: bool(words[place] & {"other", "competing", "non", "not"}))


def _which_event(outcome: Variable, cause: str) -> MedgraphError:
    return MedgraphError(
        f"Which of {quoted(outcome.levels)} in '{outcome.name}' is the event? {cause} "
        "Say so with event=VALUE (--event VALUE)."
    )
