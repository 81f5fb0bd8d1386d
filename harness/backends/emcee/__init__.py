"""emcee."""

from harness.backends.declaration import Backend

BACKEND = Backend(
    __name__,
    libraries=("emcee",),
    # It has no gradients, and past this its proposals are almost never accepted.
    max_parameters=300,
    max_shrunk=5,
    accepts_rewrites=True,
    accepts_whitening=True,
    offers_density=True,
    counts="densities",
    suffixes=(".py",),
    import_cost=2,
    # A stage of the tuned warm-up keeps 20 walkers for a tenth of its steps.
    held_points=lambda sampler, at_once, unthinned: (
        2 * at_once * (sampler.warmup or 0) * (sampler.name == "tuned")
    ),
    colour="#CC79A7",
)
