"""Numerical posterior predictive checks: test statistics, their results, and the screen of standard tests."""
