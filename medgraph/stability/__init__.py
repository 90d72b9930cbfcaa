"""Subsampling around any discovery."""
