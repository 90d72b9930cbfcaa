"""What a file's value labels and measurement levels make of a column of codes."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd

from medgraph.core import limits
from medgraph.core.notes import Note
from medgraph.reading.cells import clean_text, is_text
from medgraph.reading.numbers import AT_A_LIMIT

MOST_ORDINAL_LEVELS = 7
_NO_VALUE = (
    r"(system |user |data |value )?missing( data| values?)?|n ?a|inap\w*|no (answer|response|reply|data|information)|"
    r"non ?response|not (answered|applicable|appl|asked|ascertained|assessed|available|collected|given|measured|"
    r"provided|recorded|reported|specified|stated|in universe)|does not apply|unanswered|"
    r"(legitimate |valid )?skip(ped)?|"
    r"(refused?|declined?|prefers? not|rather not) (to )?(answer|say|respond|state)|keine angabe|fehlend|"
    r"sans réponse|manquant|no contesta|sin respuesta"
)
# Between two answers, these are the middle of a scale.
_NO_OPINION = (
    r"(do ?nt|do not|does ?nt|does not) (know|remember)|dk|unknown|not known|refused|refusal|can ?n?o?t (say|choose)|"
    r"wei(ss|ß) nicht|ne sait pas|no sabe"
)
_SOMETIMES = r"declined|not sure|unsure|no opinion|not done|blank|invalid|error"


def with_labels(
    frame: pd.DataFrame,
    labels: Mapping[str, Mapping[Any, str]],
    measures: Mapping[str, str],
    titles: Mapping[str, str | None],
    notes: list[Note],
) -> pd.DataFrame:
    """The frame with labels for codes. Its attrs give each label's code, and each column's level and title."""
    codes, declared = {}, {}
    lost: dict[str, list[str]] = {}
    kept: dict[str, list[str]] = {}
    for name in frame.columns:
        column, measure = frame[name], measures.get(name, "unknown")
        words = {code: clean_text(str(label)) for code, label in labels.get(name, {}).items() if pd.notna(code)}
        if is_text(column) and words:
            column = column.mask(column.str.strip() == "")
        elif column.dtype.kind not in "iuf" or (not words and measure == "unknown"):
            continue  # SPSS calls all text nominal, even numbers that were typed as text
        held = sorted(column.dropna().unique().tolist())
        at_limit = _codes_at_a_limit(held, words)
        absent = [code for code in _missing_codes(held, words) if code not in at_limit]
        if absent:
            lost[name] = [words[code] for code in absent]
            column, held = column.mask(column.isin(absent)), [code for code in held if code not in absent]
        if at_limit:  # as text, the column draws the question that such values always do
            frame[name] = column.astype(object).replace({code: words[code] for code in at_limit}).astype("str")
            continue
        if doubtful := [words[code] for code in held if _says(words.get(code, ""), _NO_OPINION)]:
            kept[name] = doubtful
        levels = _levels(held, words, measure)
        if levels:
            # Where the file does not say, codes are ordinal by the same rule as bare whole numbers.
            by_codes = not is_text(column) and len(levels) <= MOST_ORDINAL_LEVELS
            ordered = measure == "ordinal" or (measure != "nominal" and by_codes)
            if not is_text(column):
                codes[name] = {level: _tidy(code) for code, level in levels.items()}
            column = pd.Categorical(column, list(levels), ordered=ordered).rename_categories(list(levels.values()))
        if measure == "scale" or (levels and measure != "unknown"):
            declared[name] = measure
        frame[name] = column
    if lost:
        notes.append(Note("labelled_missing", labels=_all_of(lost), names=list(lost)))
    if kept:
        notes.append(Note("labelled_answer", labels=_all_of(kept), names=list(kept)))
    titled = {clean_text(name): clean_text(title) for name, title in titles.items() if title and title.strip()}
    described = {"codes": codes, "measures": declared, "labels": titled}
    frame.attrs |= {key: value for key, value in described.items() if value}
    return frame


def _all_of(labels: Mapping[str, list[str]]) -> list[str]:
    return list(dict.fromkeys(label for found in labels.values() for label in found))


def _tidy(code: Any) -> Any:
    return int(code) if isinstance(code, float) and code.is_integer() else code


def _levels(held: list[Any], words: Mapping[Any, str], measure: str) -> dict[Any, Any]:
    """Each code's level, in order. There are none if the column stays numbers, as a partly labelled scale does."""
    unlabelled = [code for code in held if not words.get(code)]
    n_repeating = sum(words.get(code) == str(_tidy(code)) for code in held)  # as a rating scale's labels do
    if measure in ("nominal", "ordinal"):
        if unlabelled and (len(held) > limits.LEVELS or any(isinstance(_tidy(code), float) for code in unlabelled)):
            return {}  # measurements, whatever the file says
        if unlabelled == held:
            return {code: _tidy(code) for code in held}
    elif unlabelled or (len(held) > MOST_ORDINAL_LEVELS and (measure == "scale" or n_repeating > len(held) / 2)):
        return {}
    if held and isinstance(held[0], str):  # letters have no order but that of their labels
        held = [code for code in words if code in held and words[code]] + unlabelled
    names = {code: words.get(code) or str(_tidy(code)) for code in held}
    uses = Counter(names.values())
    return {code: name if uses[name] == 1 else f"{name} ({code})" for code, name in names.items()}


def _plain_words(label: str) -> str:
    """Lower case, with no punctuation and no code, as in "-8. Don't know"."""
    return " ".join(re.findall(r"[^\W\d_]+", re.sub("['`\u2019\u00b4]", "", label.casefold())))


def _says(label: str, phrases: str) -> bool:
    """Whether the whole label is one such phrase or several. "Missing teeth" is not."""
    any_phrase = f"(?:{_NO_VALUE}|{_NO_OPINION}|{_SOMETIMES})"
    text = _plain_words(label)
    return bool(re.search(rf"\b(?:{phrases})\b", text) and re.fullmatch(f"{any_phrase}( (or )?{any_phrase})*", text))


def _codes_at_a_limit(held: list[Any], words: Mapping[Any, str]) -> list[Any]:
    """Among measurements, the negative codes for values that were too low or too high to measure."""
    if sum(code not in words for code in held) <= MOST_ORDINAL_LEVELS or isinstance(held[0], str):
        return []
    return [code for code in held if code < 0 and AT_A_LIMIT.fullmatch(words.get(code, ""))]


def _missing_codes(held: list[Any], words: Mapping[Any, str]) -> list[Any]:
    """The codes that stand for no answer. The further a code lies from the answers, the less its label need say."""
    labelled = [code for code in held if code in words]
    firm = [code for code in labelled if _says(words[code], _NO_VALUE)]
    no_opinion = [code for code in labelled if code not in firm and _says(words[code], _NO_OPINION)]
    if not labelled or isinstance(held[0], str):
        return firm + no_opinion
    hint = re.compile(rf"\b(?:{_NO_VALUE}|{_NO_OPINION}|{_SOMETIMES})\b")
    hinted = [code for code, label in words.items() if hint.search(_plain_words(label))]
    measured = [code for code in held if code not in words]
    if len(measured) > MOST_ORDINAL_LEVELS and measured[0] >= 0:  # in any language, as no such amount is negative
        hinted += [code for code in labelled if code < 0]
    answers = sorted({code for code in [*held, *words] if not isinstance(code, str)} - set(hinted))
    if not answers:
        return firm
    low, high = answers[0], answers[-1]
    step = (high - low) / (len(answers) - 1) if len(answers) > 1 else 1
    apart = [
        code
        for code in labelled
        if code in hinted and (code < min(0, low) <= 0 <= low or max(low - code, code - high) > step)
    ]
    # "Declined" just below "Stable" is an answer.
    apart = [code for code in apart if code != low - step or not re.fullmatch(_SOMETIMES, _plain_words(words[code]))]
    at_an_end = [code for code in no_opinion if not low < code < high and len(answers) > 1]
    # Other codes may lie beyond it, as 97 "Other" does, so the middle of a scale also has neighbours.
    alone = [code for code in no_opinion if len(answers) > 1 and not {code - 1, code + 1} <= set(answers) and step >= 1]
    midway = [code for code in no_opinion if code == (low + high) / 2]
    return sorted({*firm, *apart, *at_an_end, *alone} - set(midway))
