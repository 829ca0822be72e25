"""A model as an immutable graph of named nodes, with the expressions, density and simulation that follow from it."""
