"""Replications of the data, from a model's fit, an external fit or a stacked fit."""
