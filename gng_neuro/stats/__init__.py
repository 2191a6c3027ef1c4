"""Relating regressors to signals: quantile analyses and their tests."""
