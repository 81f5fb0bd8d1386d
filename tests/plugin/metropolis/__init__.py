"""A random walk, as an example of a backend in a package of its own."""

from harness.backends import Backend

BACKEND = Backend(
    __name__,
    libraries=("metropolis",),
    options={"steps": ("normal", "laplace")},
    max_parameters=10,
    offers_density=True,
    counts="densities",
)
