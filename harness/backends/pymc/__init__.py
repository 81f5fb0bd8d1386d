"""PyMC, sampled by nutpie or by its own NUTS."""
