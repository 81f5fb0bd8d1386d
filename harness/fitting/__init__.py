"""Runs the contenders in rounds, until the verdict is clear or the budget is spent."""
