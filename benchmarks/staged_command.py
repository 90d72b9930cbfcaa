"""The `medgraph` command, which also writes each stage's seconds to a file, and stops as at Ctrl-C if it runs too long.

python benchmarks/staged_command.py STAGES.json MOST_SECONDS run trial.csv ...
"""

import json
import signal
import sys
from pathlib import Path

from medgraph.cli.main import command
from medgraph.core.progress import showing

if __name__ == "__main__":
    file, patience = Path(sys.argv.pop(1)), int(sys.argv.pop(1))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background would ignore it
    signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.alarm(patience)
    with showing(None) as seconds:
        try:
            sys.exit(command())
        finally:
            file.write_text(json.dumps(seconds))
