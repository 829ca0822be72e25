"""Matplotlib figures of results other than lineups: chains, test statistics, calibration and comparisons."""

lazy from matplotlib.figure import Figure

__all__ = ["Figure"]  # for the annotations of other packages, which do not import matplotlib
