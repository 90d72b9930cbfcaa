"""The spaces of loglinear models, and their searches."""
