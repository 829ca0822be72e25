"""A compiled model viewed as a regression: its terms, predictors and factors, and edits to them.

`structure.get_regression_structure` is the entry point for reading a model, and `editor.OutcomeEditor` for changing it.
"""
