"""The words of the notes on long data."""

from collections.abc import Callable

from medgraph.core.phrases import counted

VISIT_WORDS: dict[str, Callable[..., str]] = {
    "after_follow_up": lambda n: f"Left out the measurements in {counted(n, 'row')} after the end of follow-up.",
    "measured_once": lambda name, is_last: (
        f"Nobody has two different values of {name}, so it is taken as measured once, "
        f"{'after the last visit' if is_last else 'at the first visit that gives it'}."
    ),
    "never_measured": lambda: "has no visit, up to the outcome's last, at which it varies and enough were measured",
    "sparse_visits": lambda name, n: (
        f"Left out {counted(n, 'value')} of {name}, at visits where few people, or none in one arm, were measured."
    ),
}
