"""Simulation-based calibration: whether fits are right, and not only agreed."""
