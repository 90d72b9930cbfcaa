"""The words of the notes on nomination."""

from collections.abc import Callable

from medgraph.core.phrases import listed

NOMINATION_WORDS: dict[str, Callable[..., str]] = {
    "possible": lambda: "both paths have p < 0.05, but it misses the threshold",
    "within_chance": lambda: "its weaker link is no more than chance gives among so many candidates",
    "strongest_mediators": lambda n, names: (
        f"{n:,} mediators are nominated, which is more than can be estimated together. The indirect effect is that of "
        f"the {len(names)} with the smallest p-values, and what passes through the other {n - len(names):,} counts as "
        "direct."
    ),
    "only_possible": lambda names: (
        f"These are the effects through {listed(names)}, which discovery found possible and did not nominate."
    ),
    "strongest_possible": lambda n, names: (
        f"Of the {n:,} possible mediators, effects are shown for the {len(names)} with the smallest p-values."
    ),
    "possible_not_estimated": lambda names: (
        f"No effect is shown for the possible {'mediators' if len(names) > 1 else 'mediator'} {listed(names)}, as the "
        "models would be too large or could not be fitted with these settings. To try, use mediate."
    ),
}
