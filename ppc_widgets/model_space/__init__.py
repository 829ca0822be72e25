"""The space of related models: their differences, one-step neighbors, cached fits, and comparisons along edges."""
