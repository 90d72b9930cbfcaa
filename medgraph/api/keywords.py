"""Every public function documents its keywords, refuses a misspelt one, and obeys `progress`."""

import functools
import inspect
import re
import textwrap
from collections.abc import Callable, Collection, Mapping
from typing import Any, cast

from medgraph.core.errors import MedgraphError, NothingLeft, nearest
from medgraph.core.options import OPTIONS
from medgraph.core.progress import showing

# Keywords that people bring from elsewhere, where the nearest spelling would mislead: the one meant, and the hint.
MEANT = {
    "covariate": ("baseline", "Give covariates that were measured before treatment as 'baseline'."),
    "mediator": (
        "candidates",
        "It finds the mediators among 'candidates'. To name them yourself, use mediate or analyze.",
    ),
}
# The short names of types in the signatures, which help() would otherwise leave undefined.
TYPE_WORDS = {
    "Level": "a value of a column as the data have it, text or a number",
    "Names": "one column's name, or a list of names",
    "Numbers": "one number, or a list of numbers",
    "Pairs": 'a list of pairs of columns, such as [("a", "b")]',
}


def keywords_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(function).parameters
    return {name: parameter for name, parameter in parameters.items() if parameter.kind is parameter.KEYWORD_ONLY}


def options_among(arguments: Mapping[str, Any], function: Callable[..., Any]) -> dict[str, Any]:
    """The function's keywords, out of its `locals()`."""
    return {name: arguments[name] for name in keywords_of(function)}


def public[**Parameters, Returned](function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """The docstring's `{options}` becomes an entry for each keyword, with the help text of `core/options.py`."""
    keywords, known = keywords_of(function), inspect.signature(function).parameters
    required = [name for name, keyword in keywords.items() if keyword.default is keyword.empty]

    @functools.wraps(function)
    def checked(*arguments: Parameters.args, **given: Parameters.kwargs) -> Returned:
        for name in given:
            if name not in known:
                raise MedgraphError(f"{function.__name__} has no role or option '{name}'. {_hint(name, known)}")
        for name in required:  # one that is left out arrives as None, so that its stage can say what to name
            given.setdefault(name, None)
        try:
            with showing(cast(bool | None, given.get("progress"))):
                return function(*arguments, **given)
        except MedgraphError as error:
            is_exploring = "treatment" in keywords and "treatment" not in required and given.get("treatment") is None
            if is_exploring or isinstance(error, NothingLeft):
                raise MedgraphError(" ".join([str(error), *_additions(error, is_exploring)])) from None
            raise

    entries = "\n".join(map(_entry, keywords.values()))
    text = inspect.cleandoc(function.__doc__ or "").replace("{options}", entries)
    used = re.findall(r"\w+", " ".join(str(keyword.annotation) for keyword in keywords.values()))
    if types := "".join(f"`{name}` is {words}.\n" for name, words in TYPE_WORDS.items() if name in used):
        text = text.replace("\nExamples\n", f"\nNotes\n-----\n{types}\nExamples\n")
    checked.__doc__ = text
    return checked


def _additions(error: MedgraphError, is_exploring: bool) -> list[str]:
    """What was set aside, and a reminder for those who only forgot the treatment."""
    from medgraph.report.study_text import set_aside_words
    from medgraph.study.no_treatment import NAME_THE_TREATMENT, NONE_IS_NAMED

    sentences = set_aside_words(error.set_aside) if isinstance(error, NothingLeft) else []
    return [*sentences, NONE_IS_NAMED] if is_exploring and NAME_THE_TREATMENT not in str(error) else sentences


def _hint(name: str, known: Collection[str]) -> str:
    if not known:
        return "It takes no arguments."
    singular = name.removesuffix("s")
    meant, hint = MEANT.get(singular, ("", ""))
    return hint if meant in known and singular not in known else nearest(name, known)


def _entry(keyword: inspect.Parameter) -> str:
    heading = f"{keyword.name} : {keyword.annotation}"
    if keyword.default is not keyword.empty and keyword.default is not None:
        heading += f", default {keyword.default!r}"
    option = OPTIONS[keyword.name]
    words = f"{option.help}."
    if option.off is not None:
        words += f" If False: {option.off[1]}."
    return f"{heading}\n{textwrap.fill(words, 116, initial_indent='    ', subsequent_indent='    ')}"
