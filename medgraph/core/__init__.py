"""Errors, limits, arrays, seeds, compiling and parallel work."""
