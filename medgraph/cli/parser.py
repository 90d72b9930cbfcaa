"""The command line. It imports no numerical library, and leaves every default to the functions."""

import argparse
from typing import Any, NoReturn

from medgraph import __version__
from medgraph.core.errors import MedgraphError

Option = tuple[str, str, dict[str, Any]]
FLAG: dict[str, Any] = {"action": "store_true"}


def _many(metavar: str, nargs: str = "+") -> dict[str, Any]:
    return {"nargs": nargs, "action": "extend", "metavar": metavar}


def _one(metavar: str, kind: type = str) -> dict[str, Any]:
    return {"metavar": metavar, "type": kind}


COUNT: Option = ("count", "a column of frequencies, if rows are cells of a table", _one("COLUMN"))
COLUMNS: list[Option] = [
    ("sheet", "the worksheet or R data frame, if the file has several", _one("NAME")),
    ("types", "binary, ordinal, nominal, count or continuous", _many("COLUMN=TYPE")),
    ("levels", "the order of a column's levels", _many("COLUMN=A,B,C")),
    ("missing-codes", "values that mean missing, in one column or all", _many("[COLUMN=]CODES")),
]
ROLES: list[Option] = [
    ("treatment", "the treatment or exposure", _one("COLUMN")),
    ("control", "its reference level or value", _one("VALUE")),
    ("treated", "the one level or value to compare with it", _one("VALUE")),
    ("outcome", "the outcome; for survival, its status", _one("COLUMN")),
    ("event", "the level of a two-level outcome that counts", _one("VALUE")),
    ("candidates", "possible mediators: names, patterns such as 'V3.*', or all", _many("COLUMN")),
    ("order", "groups of candidates, earliest first", _many("A,B")),
    ("baseline", "measured before treatment; always adjusted for", _many("COLUMN")),
    ("confounders", "measured after treatment; adjusted for, never nominated", _many("COLUMN")),
    COUNT,
    ("id", "the participant, if people have several rows", _one("COLUMN")),
    ("no-id", "rows are independent, though a column looks like an id", {"action": "store_false", "dest": "id"}),
    ("eligible", "yes where the outcome can exist", _one("COLUMN")),
    ("time", "follow-up time, for a survival outcome", _one("COLUMN")),
    ("offset", "the exposure of a count", _many("[COUNT=]COLUMN")),
    ("missing", "impute (default) or drop", _one("HOW")),
]
ZEROS: Option = ("structural-zeros", "cells that cannot occur", _many("A=1,B=2"))
SEARCH: list[Option] = [
    ("space", "decomposable (default), graphical or hierarchical", _one("SPACE")),
    ("direction", "both (default), forward, backward or exhaustive", _one("WAY")),
    ("criterion", "aic, bic, test, or a penalty for each parameter", _one("RULE")),
    ("alpha", "the level of the tests (default 0.05)", _one("P", float)),
    ("max-order", "the most variables in a hierarchical term", _one("N", int)),
    ("required", "edges that must be in the graph", _many("A,B")),
    ("forbidden", "edges that must not", _many("A,B")),
    ZEROS,
]
DISCOVERY: list[Option] = [("method", "ordered (default with an outcome) or undirected", _one("METHOD")), *SEARCH]
JOBS: Option = ("n-jobs", "cores to use (default all); never changes a result", _one("N", int))
STABILITY: list[Option] = [
    ("fractions", "shares of the participants in a subsample", _many("SHARE")),
    ("replicates", "subsamples at a fraction (default 500)", _one("N", int)),
    ("scheduler", "run the subsamples on this Dask cluster", _one("ADDRESS")),
    ("quiet", "show no progress bar", {"action": "store_false", "dest": "progress"}),
]
MEDIATOR: list[Option] = [
    ("mediator", "one mediator or several", _many("COLUMN")),
    ("separately", "take several mediators one at a time", FLAG),
]
EFFECTS: list[Option] = [
    ("interaction", "let the treatment and the mediators interact", FLAG),
    ("link", "logit (default) or probit", _one("LINK")),
    ("horizon", "the time up to which survival is compared", _one("TIME", float)),
    ("mediator-value", "where the controlled direct effect holds the mediator", _many("[MEDIATOR=]VALUE")),
    ("priors", "priors as JSON, or a JSON or TOML file of them", _one("PRIORS")),
    ("draws", "posterior draws (default 4000)", _one("N", int)),
    ("interval", "the intervals' level (default 0.95)", _one("LEVEL", float)),
    ("sampler", "stanli (default) or cmdstan", _one("NAME")),
    ("no-laplace", "always sample by NUTS", {"action": "store_false", "dest": "laplace"}),
    ("randomized", "the treatment was randomised", FLAG),
    JOBS,
]
DELTA: Option = ("delta", "prior variances of the hidden confounder (default 0 0.5 1)", _many("DELTA", "*"))
SENSITIVITY: list[Option] = [
    DELTA,
    ("prior", "normal (default) or uniform", _one("FORM")),
    ("center", "prior means for intercept, treatment, mediator, outcome", _many("PART=VALUE")),
    ("feedback", "let the data update the confounder's parameters", FLAG),
]
SHIFT: Option = ("shift", "shifts of the missing values, in SDs or log odds", _many("SHIFT"))
SHIFTED: list[Option] = [
    SHIFT,
    ("column", "the column to shift", _one("COLUMN")),
    ("arm", "the arm to shift, or all", _one("VALUE")),
]
OUT: Option = ("out", "the folder for the report, figures and tables", _one("FOLDER"))
SEED: Option = ("seed", "the random seed (default 1)", _one("N", int))
JSON: Option = ("json", "print JSON alone", FLAG)
RUN: list[Option] = [
    OUT,
    ("data", "the data, if FILE is a study file that does not find them", _one("FILE")),
    ("split", "discover on this share of the participants, estimate on the rest", _one("SHARE", float)),
    DELTA,
    SHIFT,
]

COMMANDS: dict[str, tuple[str, dict[str, list[Option]]]] = {
    "run": (
        "find the mediators, estimate their effects, and write a report",
        {"roles": ROLES, "run": RUN, "discovery": DISCOVERY, "stability": STABILITY, "effects": EFFECTS},
    ),
    "demo": ("simulate a trial and run the whole analysis on it", {"output": [OUT, JOBS, JSON]}),
    "inspect": ("show how each column of a file is read", {}),
    "fit": (
        "fit a loglinear model",
        {
            "model": [
                ("generators", "the largest terms, such as A,B B,C", _many("A,B")),
                COUNT,
                ZEROS,
                ("compare", "a larger model to test it against", _many("A,B")),
            ]
        },
    ),
    "search": (
        "select a loglinear model",
        {"search": [("variables", "the columns (default all)", _many("COLUMN")), COUNT, *SEARCH]},
    ),
    "discover": ("nominate mediators", {"roles": ROLES, "discovery": DISCOVERY}),
    "stability": (
        "repeat discovery on subsamples",
        {"roles": ROLES, "discovery": DISCOVERY, "stability": [*STABILITY, JOBS]},
    ),
    "mediate": ("estimate the effects of named mediators", {"roles": [*MEDIATOR, *ROLES], "effects": EFFECTS}),
    "sensitivity": (
        "estimate them again with a hidden confounder",
        {"roles": [*MEDIATOR, *ROLES], "effects": EFFECTS, "sensitivity": SENSITIVITY},
    ),
    "missingness": (
        "estimate them again with the missing values shifted",
        {"roles": [*MEDIATOR, *ROLES], "effects": EFFECTS, "shift": SHIFTED},
    ),
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise MedgraphError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


def build_parser() -> Parser:
    parser = Parser(
        prog="medgraph",
        description="Find which measured variables carry a treatment's effect, and estimate how much they carry.",
        epilog="Start with: medgraph demo",
    )
    parser.add_argument("--version", action="version", version=f"medgraph {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (purpose, groups) in COMMANDS.items():
        usage = f"medgraph {name}{'' if name == 'demo' else ' FILE'} [options]"
        command = commands.add_parser(
            name,
            help=purpose,
            description=f"{purpose.capitalize()}.",
            usage=usage,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        if name != "demo":
            command.add_argument(
                "file",
                metavar="FILE",
                help="a CSV, Excel, SPSS, Stata, SAS, Parquet or R file" + ", or a study file" * (name == "run"),
            )
            groups = {**groups, "reading": COLUMNS, "general": [JSON] if name == "inspect" else [SEED, JSON]}
        for heading, options in groups.items():
            group = command.add_argument_group(heading)
            for flag, help_text, settings in options:
                group.add_argument(f"--{flag}", help=help_text, **settings)
    return parser
