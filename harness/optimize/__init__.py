"""Rewrites from Model to Model, and the Gaussian approximation that steers the samplers."""
