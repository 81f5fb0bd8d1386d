"""NumPyro."""

from harness.backends.declaration import Backend

BACKEND = Backend(
    __name__,
    libraries=("numpyro", "jax"),
    accepts_rewrites=True,
    accepts_whitening=True,
    offers_density=True,
    suffixes=(".py",),
    marker="numpyro",
    import_cost=3,
    compile_cost=1,
    held_points=lambda sampler, at_once, unthinned: 2 * at_once * unthinned,
    colour="#0072B2",
)
