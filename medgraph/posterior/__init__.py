"""Priors, the Stan program, its runners and diagnostics."""
