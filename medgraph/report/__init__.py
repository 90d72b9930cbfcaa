"""Plots, the HTML report and the results folder."""
