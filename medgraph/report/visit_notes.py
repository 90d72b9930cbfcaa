"""How long data were read, in words."""

from collections.abc import Callable

from medgraph.core.phrases import counted
from medgraph.report.names import named
from medgraph.study.crossover import is_crossover
from medgraph.study.study import Study


def description(study: Study) -> list[str]:
    roles = study.roles
    if not study.visits:
        if study.person is None or roles.visit is not None or is_crossover(study):
            return []
        return [
            f"The rows of one {roles.id} are pooled. For effects at each visit, name its column as visit (--visit)."
        ]
    lines = [
        f"Each participant ({named(study, str(roles.id))}) has visits ({named(study, str(roles.visit))}) in the order "
        f"{', '.join(map(str, study.visits))}. A repeated column's name alone stands for its last measurement."
    ]
    if study.visits[0] == 0 and not roles.times:
        lines.append(
            f"{roles.visit} 0 is taken to come after the treatment began. If it came before, make its values baseline "
            "columns."
        )
    return lines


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
