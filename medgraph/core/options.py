"""Every option, stated once: its default, its help text, and its form on the command line.

The signatures in `api/functions.py` take their defaults from here, and the docstrings and the parser are built from
here. So this file imports only the standard library.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields, replace
from enum import Enum, auto
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

from medgraph.core import limits
from medgraph.core.errors import MedgraphError, check_between, check_choice, check_flag, check_seed, check_whole

FEWEST_DRAWS = 1000
FORMS = ("adaptive", "linear")


class Spelling(Enum):
    """How the command line spells a value."""

    FLAG = auto()  # --name, for True
    TEXT = auto()
    WHOLE = auto()
    NUMBER = auto()
    NUMBER_OR_TEXT = auto()
    DOCUMENT = auto()  # JSON, or a JSON or TOML file
    NAMES = auto()  # a b, or a,b
    ONE_OR_NAMES = auto()  # likewise, and one stays a name
    LEVELS = auto()  # x y, or x,y
    GROUPS = auto()  # a,b c
    NUMBERS = auto()  # 0 0.5, or 0,0.5
    TEXT_BY_NAME = auto()  # a=x b=y
    NUMBER_BY_NAME = auto()  # a=1 b=2
    LIST_BY_NAME = auto()  # a=x,y
    TERMS_BY_NAME = auto()  # y=a,log(m),a:m
    ONE_OR_TEXT_BY_NAME = auto()  # x, or a=x b=y
    ONE_OR_BY_OUTCOME = auto()  # likewise, but x may hold an equals sign
    ONE_OR_NUMBER_BY_NAME = auto()  # 1, or a=1 b=2
    ALL_OR_LIST_BY_NAME = auto()  # x,y for every column, or a=x,y
    CELLS = auto()  # a=1,b=2 a=2,b=2


class Option(NamedTuple):
    name: str
    help: str
    spelling: Spelling | None  # None where the command line has only `off`
    metavar: str = ""
    default: Any = None
    off: tuple[str, str] | None = None  # the flag that sets it to False, and that flag's help


# By the heading that `--help` lists them under.
GROUPS: dict[str, list[Option]] = {
    "roles": [
        Option("mediator", "one mediator or several", Spelling.NAMES, "COLUMN"),
        Option("treatment", "the treatment or exposure; with none, only a graph is selected", Spelling.TEXT, "COLUMN"),
        Option("control", "the treatment's reference level or value", Spelling.TEXT, "VALUE"),
        Option("treated", "the one level or value to compare with the control", Spelling.TEXT, "VALUE"),
        Option("outcome", "the outcome; for survival, its status. Of several, the first is primary",
               Spelling.ONE_OR_NAMES, "COLUMN"),
        Option("event", "the level that counts, of a two-level outcome or a status",
               Spelling.ONE_OR_BY_OUTCOME, "[OUTCOME=]VALUE"),
        Option("censored", "the levels of a survival status that mean censored; any others compete with the event",
               Spelling.LEVELS, "VALUE"),
        Option("candidates", "possible mediators: names, patterns such as 'V3.*', or all", Spelling.NAMES, "COLUMN"),
        Option("exclude", "names or patterns to take out of the candidates", Spelling.NAMES, "COLUMN"),
        Option("order", "groups of candidates or confounders, earliest first", Spelling.GROUPS, "A,B"),
        Option("baseline", "measured before treatment; always adjusted for", Spelling.NAMES, "COLUMN"),
        Option("confounders", "measured after treatment; adjusted for, never nominated", Spelling.NAMES, "COLUMN"),
        Option("auxiliary", "columns that only help to impute missing values", Spelling.NAMES, "COLUMN"),
        Option("count", "a column of frequencies, if rows are cells of a table", Spelling.TEXT, "COLUMN"),
        Option("id", "the participant, if people have several rows", Spelling.TEXT, "COLUMN",
               off=("no-id", "rows are independent, though a column looks like an id")),
        Option("visit", "with id, the column that orders a participant's rows", Spelling.TEXT, "COLUMN"),
        Option("cluster", "the group that was sampled or randomised whole", Spelling.TEXT, "COLUMN"),
        Option("strata", "the strata within which people or clusters were sampled", Spelling.TEXT, "COLUMN"),
        Option("weights", "sampling weights", Spelling.TEXT, "COLUMN"),
        Option("moderator", "a baseline column that may change the effects", Spelling.TEXT, "COLUMN"),
        Option("eligible", "a column that is yes where the outcome can exist", Spelling.TEXT, "COLUMN"),
        Option("time", "follow-up time, for a survival outcome", Spelling.ONE_OR_BY_OUTCOME, "[OUTCOME=]COLUMN"),
        Option("offset", "the exposure of a count: one column, or one for each count", Spelling.ONE_OR_TEXT_BY_NAME,
               "[COUNT=]COLUMN"),
        Option("missing", "what to do with missing values: impute or drop", Spelling.TEXT, "HOW", "impute"),
        Option("form", "adaptive, for the curves and products that the data support, or linear", Spelling.TEXT, "FORM",
               "adaptive"),
    ],
    "model": [
        Option("generators", "the model's largest terms, each a group of columns", Spelling.GROUPS, "A,B"),
        Option("compare", "a larger model to test it against", Spelling.GROUPS, "A,B"),
        Option("variables", "the columns of the table; all unless given", Spelling.NAMES, "COLUMN"),
        Option("structural_zeros", "cells that cannot occur, each as levels by column", Spelling.CELLS, "A=1,B=2"),
    ],
    "run": [
        Option("out", "the folder for the report, figures and tables", Spelling.TEXT, "FOLDER"),
        Option("data", "the data, if FILE is a study file that does not find them", Spelling.TEXT, "FILE"),
        Option("split", "discover on this share of the participants, estimate on the rest", Spelling.NUMBER, "SHARE"),
    ],
    "discovery": [
        Option("method", "ordered or undirected; ordered if an outcome is named", Spelling.TEXT, "METHOD"),
        Option("space", "loglinear models: decomposable, graphical or hierarchical", Spelling.TEXT, "SPACE",
               "decomposable"),
        Option("direction", "both, forward, backward or exhaustive", Spelling.TEXT, "WAY", "both"),
        Option("criterion", "aic, bic, test, or a penalty for each parameter; bic, or aic for a table with a treatment",
               Spelling.NUMBER_OR_TEXT, "RULE"),
        Option("alpha", "the level of the tests", Spelling.NUMBER, "P", 0.05),
        Option("max_order", "the most variables in a hierarchical term", Spelling.WHOLE, "N"),
        Option("required", "pairs of variables that the graph must join", Spelling.GROUPS, "A,B"),
        Option("forbidden", "pairs of variables that the graph must not join", Spelling.GROUPS, "A,B"),
    ],
    "stability": [
        Option("fractions", "shares of the participants in a subsample", Spelling.NUMBERS, "SHARE",
               (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)),
        Option("replicates", "subsamples at a fraction", Spelling.WHOLE, "N", 500),
        Option("scheduler", "the address of a Dask cluster to run the subsamples on", Spelling.TEXT, "ADDRESS"),
    ],
    "effects": [
        Option("separately", "take several mediators one at a time", Spelling.FLAG, default=False),
        Option("interaction", "let the treatment and the mediators interact; unless given, the data decide under the "
               "adaptive form", Spelling.FLAG, off=("no-interaction", "keep that interaction out")),
        Option("terms", "by model (outcome, mediator or a column), its whole right-hand side: columns, log(column), "
               "spline(column) and products a:b", Spelling.TERMS_BY_NAME, "MODEL=TERM,TERM"),
        Option("link", "logit or probit", Spelling.TEXT, "LINK", "logit"),
        Option("at", "the values of a continuous moderator to report; unless given, its quartiles", Spelling.NUMBERS,
               "VALUE"),
        Option("horizon", "the time up to which survival is compared", Spelling.NUMBER, "TIME"),
        Option("mediator_value", "where the controlled direct effect holds the mediator, or each mediator",
               Spelling.ONE_OR_NUMBER_BY_NAME, "[MEDIATOR=]VALUE"),
        Option("reliability", "by mediator, the share of its variance that is not measurement error",
               Spelling.ONE_OR_NUMBER_BY_NAME, "[MEDIATOR=]SHARE"),
        Option("priors", "normal priors by model and term, on the scale of the data", Spelling.DOCUMENT, "JSON|FILE"),
        Option("draws", "posterior draws", Spelling.WHOLE, "N", 4000),
        Option("interval", "the intervals' level", Spelling.NUMBER, "LEVEL", 0.95),
        Option("sampler", "stanli or cmdstan", Spelling.TEXT, "NAME", "stanli"),
        Option("laplace", "try a Laplace approximation with importance sampling before NUTS", None, default=True,
               off=("no-laplace", "always sample by NUTS")),
        Option("randomized", "the treatment was randomised", Spelling.FLAG, default=False),
    ],
    "sensitivity": [
        Option("delta", "the hidden confounder's prior variances, or half-widths if uniform", Spelling.NUMBERS, "DELTA",
               (0.0, 0.5, 1.0)),
        Option("prior", "the form of the hidden confounder's priors: normal or uniform",
               Spelling.TEXT, "FORM", "normal"),
        Option("center", "those priors' means, for intercept, treatment, mediator (or one by name) and outcome",
               Spelling.NUMBER_BY_NAME, "PART=VALUE"),
        Option("feedback", "let the data update the hidden confounder's parameters", Spelling.FLAG, default=False),
    ],
    "shift": [
        Option("shift", "shifts of the missing values, in SDs, log odds or log hazard", Spelling.NUMBERS, "SHIFT",
               (-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0)),
        Option("column", "the column to shift; unless given, the outcome, or else a mediator", Spelling.TEXT, "COLUMN"),
        Option("arm", "the arm to shift, or all; unless given, every arm but the control", Spelling.TEXT, "VALUE"),
    ],
    "reading": [
        Option("sheet", "the worksheet or R data frame, if the file has several", Spelling.TEXT, "NAME"),
        Option("encoding", "the file's text encoding, such as cp1250; unless given, it is detected", Spelling.TEXT,
               "NAME"),
        Option("types", "by column: binary, ordinal, nominal, count or continuous",
               Spelling.TEXT_BY_NAME, "COLUMN=TYPE"),
        Option("levels", "by column, the order of its levels", Spelling.LIST_BY_NAME, "COLUMN=A,B,C"),
        Option("labels", "by column, the name to show; unless given, the file's variable label", Spelling.TEXT_BY_NAME,
               "COLUMN=LABEL"),
        Option("missing_codes", "values that mean missing, by column or in all", Spelling.ALL_OR_LIST_BY_NAME,
               "[COLUMN=]CODES"),
    ],
    "general": [
        Option("seed", "the random seed", Spelling.WHOLE, "N", 1),
        Option("n_jobs", "cores to use, or -1 for all; never changes a result", Spelling.WHOLE, "N", -1),
        Option("progress", "whether to show the progress of long stages; unless given, only on a terminal", None,
               off=("quiet", "show no progress")),
        Option("json", "print JSON alone", Spelling.FLAG, default=False),
    ],
}  # fmt: skip
OPTIONS = {option.name: option for group in GROUPS.values() for option in group}
DEFAULT = SimpleNamespace(**{name: option.default for name, option in OPTIONS.items()})
# These only say where the work runs, and so have no place in a study file, which travels.
MACHINE_OPTIONS = ("n_jobs", "scheduler", "progress")


@dataclass(frozen=True)
class StageOptions:
    """The options that one stage takes."""

    @classmethod
    def among(cls, given: Mapping[str, Any]) -> Self:
        """Picked from the keywords of a public function."""
        return cls(**{field.name: given[field.name] for field in fields(cls) if field.name in given})


@dataclass(frozen=True)
class DiscoveryOptions(StageOptions):
    form: str = DEFAULT.form
    method: str | None = None
    criterion: str | float | None = None
    direction: str = DEFAULT.direction
    space: str | None = None
    alpha: float = DEFAULT.alpha
    max_order: int | None = None
    required: Any = None
    forbidden: Any = None
    structural_zeros: Any = None
    seed: int = DEFAULT.seed

    def __post_init__(self) -> None:
        check_choice("form", self.form, FORMS)
        check_seed(self.seed)


@dataclass(frozen=True)
class EffectOptions(StageOptions):
    form: str = DEFAULT.form
    interaction: bool | None = None
    terms: Any = None
    link: str = DEFAULT.link
    at: Any = None
    horizon: float | None = None
    mediator_value: Any = None
    reliability: Any = None
    priors: Any = None
    draws: int = DEFAULT.draws
    interval: float = DEFAULT.interval
    sampler: str = DEFAULT.sampler
    laplace: bool = DEFAULT.laplace
    randomized: bool = DEFAULT.randomized
    seed: int = DEFAULT.seed
    n_jobs: int = DEFAULT.n_jobs
    outcome_is_named: bool = True  # no keyword; if the graph chose the outcome, the results are only associations

    def __post_init__(self) -> None:
        check_choice("form", self.form, FORMS)
        if self.interaction is not None:
            check_flag("interaction", self.interaction)
        for flag in ("laplace", "randomized"):
            check_flag(flag, getattr(self, flag))
        check_choice("link", self.link, ("logit", "probit"))
        check_choice("sampler", self.sampler, ("stanli", "cmdstan"))
        check_whole("draws", self.draws, 1, limits.DRAWS)
        check_between("interval", self.interval, 0.1, 1)
        check_seed(self.seed)
        if self.horizon is not None:
            check_between("horizon", self.horizon, 0, math.inf)

    def without(self, unmodelled: Collection[str], not_mediators: Collection[str]) -> EffectOptions:
        """Less the priors and fixed values of columns that play no such part in one analysis."""

        def kept(setting: Any, dropped: Collection[str]) -> Any:
            return {k: v for k, v in setting.items() if k not in dropped} if isinstance(setting, Mapping) else setting

        return replace(
            self,
            priors=kept(self.priors, unmodelled),
            mediator_value=kept(self.mediator_value, not_mediators),
            reliability=kept(self.reliability, not_mediators),
        )


@dataclass(frozen=True)
class ConfounderOptions(StageOptions):
    """Of the hidden confounder."""

    delta: Any = DEFAULT.delta
    prior: str = DEFAULT.prior
    center: Any = None
    feedback: bool = DEFAULT.feedback
    randomized: bool = DEFAULT.randomized
    seed: int = DEFAULT.seed

    def __post_init__(self) -> None:
        if isinstance(self.prior, Mapping):
            raise MedgraphError(
                "prior is the form of the hidden confounder's priors, 'normal' or 'uniform'. For priors on the models' "
                "coefficients, use priors."
            )
        check_choice("prior", self.prior, ("normal", "uniform"))
        check_flag("feedback", self.feedback)
        check_flag("randomized", self.randomized)
        check_seed(self.seed)


@dataclass(frozen=True)
class ShiftOptions(StageOptions):
    shift: Any = DEFAULT.shift
    column: str | None = None
    arm: Any = None
