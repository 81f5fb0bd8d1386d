"""Predictions and effects from a finished run, with no refit."""
