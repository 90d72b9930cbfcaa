"""Words that the summary, the report and the JSON all quote are worked out once for each result."""

from collections.abc import Callable
from functools import wraps
from weakref import WeakKeyDictionary


def remembered[Result, Words](function: Callable[[Result], Words]) -> Callable[[Result], Words]:
    """Like `functools.cache`, but it keeps no result alive. Callers share the answer, and must not change it."""
    answers: WeakKeyDictionary[Result, Words] = WeakKeyDictionary()

    @wraps(function)
    def remembering(result: Result) -> Words:
        if result not in answers:
            answers[result] = function(result)
        return answers[result]

    return remembering
