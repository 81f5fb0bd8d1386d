"""The typed model tree and its NumPy evaluator. Nothing here knows Hydra or a backend."""
