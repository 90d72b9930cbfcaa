"""How long data were read, in words."""

from collections.abc import Callable

from medgraph.core.phrases import counted
from medgraph.study.study import Study


def description(study: Study) -> list[str]:
    if not study.visits:
        return []
    return [
        f"Each observation is one participant ({study.roles.id}), with visits ({study.roles.visit}) in the order "
        f"{', '.join(map(str, study.visits))}. A repeated column's name alone stands for its last measurement."
    ]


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
