import sys

from medgraph.cli.main import main

sys.exit(main())
