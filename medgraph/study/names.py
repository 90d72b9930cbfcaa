"""What the name of a column suggests. A name can bring on a question, and never changes a number."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_PERSON = r"(u?subj(ect)?|pat(ient)?|pt|part(icipant)?|person|resp(ondent)?|record|case|study|child|p|s)"
_ID = re.compile(
    rf"id|{_PERSON}[ ._-]?id|(subj(ect)?|patient|participant|person|respondent)([ ._-]?(no|nr|num|number|code))?",
    re.IGNORECASE,
)
_GROUPING = re.compile(
    r"((study)?site|cent(er|re)|clinic|hosp(ital)?|ward|practice|school|classroom|village|community|city|region|"
    r"country|county|district|province|cluster|stratum|strata|batch|plate|therapist|surgeon|interviewer|race|"
    r"ethnicity|religion|occupation|industry|diagnosis|zip|postcode)(id|no|nr|num|code)?"
)
_NUMBERING = {"id", "no", "nr", "num", "number", "code"}
_QUANTITY = re.compile(
    r"age\w{0,5}|years?|yrs?|months?|weeks?|days?|hours?|time|duration|score|scale|total|sum|count|n|size|"
    r"dose|mg|pct|percent|rate|distance|per|in|at|to|of|pre|post"
)


def words_of(name: str) -> list[str]:
    """The words of siteID, site_id and Site 2."""
    return [word.casefold() for word in _WORD.findall(name)]


def names_participant(name: str) -> bool:
    return bool(_ID.fullmatch(name))


def names_quantity(name: str) -> bool:
    return any(_QUANTITY.fullmatch(word) for word in words_of(name))


def names_grouping(name: str) -> bool:
    """As in site, trial_centre and clinic_no; but school_years and days_in_hospital are amounts."""
    words = words_of(name)
    if len(words) > 1 and words[-1] in _NUMBERING:
        if words[-1] in ("id", "code"):
            return True
        words.pop()
    return bool(words and _GROUPING.fullmatch(words[-1])) and not names_quantity(name) and words[0] not in _NUMBERING


def may_name_units(name: str) -> bool:
    """Of a participant or a group. Most names in an array end in a digit, which settles it quickly."""
    return not name[-1].isdigit() and (names_participant(name) or names_grouping(name))


def names_censoring(name: str) -> bool:
    """Whether a yes in this column would say that the event was not seen."""
    words = words_of(name)
    telling = r"\w*(cens(or\w*|ur\w*)?|cnsr|alive|free)|cen|living|surviv(ed|or|es|ing)|ongoing|lost|ltfu|no|not"
    return words == ["survival"] or any(re.fullmatch(telling, word) for word in words)


def names_weight(name: str) -> bool:
    return any(re.fullmatch(r"\w*(weights?|wgt|wght|wt)|wt\w+|pw", word) for word in words_of(name))


def names_frequency(name: str) -> bool:
    return any(re.fullmatch(r"counts?|freq\w*|n", word) for word in words_of(name))
