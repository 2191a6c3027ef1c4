"""Fitting, comparison and checking of models."""
