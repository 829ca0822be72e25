"""Conversion from and to ArviZ and emcee."""
