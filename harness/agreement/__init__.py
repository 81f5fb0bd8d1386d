"""The three layers of a verdict: density parity, convergence and equivalence."""
