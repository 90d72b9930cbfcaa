"""The command line, built from the functions' keywords. It imports no numerical library, and sets no default."""

import argparse
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from medgraph.api import functions
from medgraph.api.keywords import keywords_of
from medgraph.core.errors import MedgraphError
from medgraph.core.options import GROUPS, Option, Spelling
from medgraph.core.version import __version__


class Command(NamedTuple):
    purpose: str
    calls: tuple[Callable[..., Any], ...]  # it takes the keywords of these
    own_options: tuple[str, ...] = ()


COMMANDS = {
    "run": Command(
        "find the mediators, estimate their effects, and write a report", (functions.analyze,), ("out", "data")
    ),
    "demo": Command("simulate a trial and run the whole analysis on it", (), ("out", "n_jobs", "progress")),
    "inspect": Command("show how each column of a file is read", (functions.inspect_data,)),
    "fit": Command("fit a loglinear model", (functions.fit_loglinear,), ("generators", "compare")),
    "search": Command("select a loglinear model", (functions.search_loglinear,)),
    "discover": Command("nominate mediators", (functions.discover,)),
    "stability": Command("repeat discovery on subsamples", (functions.assess_stability,)),
    "mediate": Command("estimate the effects of named mediators", (functions.mediate,)),
    "sensitivity": Command(
        "estimate them again with a hidden confounder", (functions.mediate, functions.assess_sensitivity)
    ),
    "missingness": Command(
        "estimate them again with the missing values shifted", (functions.mediate, functions.assess_missingness)
    ),
}
ONE_WORD = {
    Spelling.TEXT: str,
    Spelling.WHOLE: int,
    Spelling.NUMBER: float,
    Spelling.NUMBER_OR_TEXT: str,
    Spelling.DOCUMENT: str,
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
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        subparser = subparsers.add_parser(
            name,
            help=command.purpose,
            description=f"{command.purpose.capitalize()}.",
            usage=f"medgraph {name}{' FILE' if command.calls else ''} [options]",
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        defaults: dict[str, Any] = dict.fromkeys([*command.own_options, "json"])
        if command.calls:
            files = "a CSV, Excel, SPSS, Stata, SAS, Parquet or R file"
            subparser.add_argument("file", metavar="FILE", help=f"{files}, or a study file" if name == "run" else files)
            for function in (functions.read_data, *reversed(command.calls)):
                defaults |= {key: keyword.default for key, keyword in keywords_of(function).items()}
        for heading, options in GROUPS.items():
            group = subparser.add_argument_group(heading)  # --help leaves out an empty one
            for option in options:
                if option.name in defaults:
                    _add_option(group, option, has_default=defaults[option.name] is not None)
    return parser


def _add_option(group: argparse._ArgumentGroup, option: Option, has_default: bool) -> None:
    flag, words = "--" + option.name.replace("_", "-"), option.help.replace("%", "%%")
    if has_default and option.default is not None and option.spelling is not Spelling.FLAG:
        values = option.default if isinstance(option.default, tuple) else [option.default]
        words += f" (default {' '.join(map(str, values))})"
    if option.spelling is Spelling.FLAG:
        group.add_argument(flag, help=words, action="store_true")
    elif option.spelling in ONE_WORD:
        group.add_argument(flag, help=words, metavar=option.metavar, type=ONE_WORD[option.spelling])
    elif option.spelling is not None:
        nargs = "*" if option.spelling is Spelling.NUMBERS else "+"  # a bare --delta skips that stage
        group.add_argument(flag, help=words, metavar=option.metavar, nargs=nargs, action="extend")
    if option.off is not None:
        group.add_argument(f"--{option.off[0]}", help=option.off[1], action="store_false", dest=option.name)
