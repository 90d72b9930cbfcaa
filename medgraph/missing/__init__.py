"""Imputation, and the pooling of what is computed from it."""
