"""Studies that simulate data from a model and refit them."""
