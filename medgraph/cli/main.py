"""The `medgraph` command."""

import _thread
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Sequence

from medgraph.cli.parser import build_parser
from medgraph.core.errors import MedgraphError

USER_ERROR = 2
INTERRUPTED = 130


def _repeat_lost_interrupt(event: sys.UnraisableHookArgs) -> None:
    """Ctrl-C during one of numba's compiler callbacks cannot leave it, so it is sent again."""
    if isinstance(event.exc_value, KeyboardInterrupt):
        threading.Timer(0.1, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(event)


def command() -> int:
    """`main` in a process of its own. Most objects last until it ends, so cycles are seldom looked for."""
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal that lacks a letter still gets the rest
    sys.unraisablehook = _repeat_lost_interrupt
    try:
        given = vars(build_parser().parse_args(argv))
        from medgraph.cli.commands import execute

        print(execute(given.pop("command"), given), flush=True)
    except MedgraphError as error:
        print(f"medgraph: {error}", file=sys.stderr)
        return USER_ERROR
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # a second one must not break into the clearing up
        print("medgraph: stopped. Any earlier results are intact.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # the reader, such as head, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
