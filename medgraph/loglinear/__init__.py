"""Margins, fits and scores of hierarchical loglinear models."""
