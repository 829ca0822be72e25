"""Cross-validation, and the ranking of models by it."""
