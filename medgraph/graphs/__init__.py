"""Separators, decompositions and chordality; no data."""
