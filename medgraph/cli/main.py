"""The `medgraph` command."""

import io
import os
import sys
from collections.abc import Sequence

from medgraph.cli.parser import build_parser
from medgraph.errors import MedgraphError

USER_ERROR = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal that lacks a letter still gets the rest
    try:
        given = vars(build_parser().parse_args(argv))
        from medgraph.cli.commands import execute

        print(execute(given.pop("command"), given), flush=True)
    except MedgraphError as error:
        print(f"medgraph: {error}", file=sys.stderr)
        return USER_ERROR
    except KeyboardInterrupt:
        print("medgraph: stopped. Earlier results are intact.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # the reader, such as head, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
