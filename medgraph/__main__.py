import sys

from medgraph.cli.main import command

sys.exit(command())
