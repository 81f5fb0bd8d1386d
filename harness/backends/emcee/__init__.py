"""emcee."""
