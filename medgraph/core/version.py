"""The version of medgraph."""

__version__ = "0.3.0"
