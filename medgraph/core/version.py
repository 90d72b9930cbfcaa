"""The version of medgraph."""

__version__ = "0.2.0"
