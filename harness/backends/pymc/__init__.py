"""PyMC, sampled by nutpie or by its own NUTS."""

import os

from harness.backends.declaration import Backend
from harness.system.paths import cache_root


def _environment() -> dict[str, str]:
    folder = str(cache_root() / "pytensor").replace("\\", "\\\\").replace('"', '\\"')
    flags = f'floatX=float64,base_compiledir="{folder}"'
    # Free to reorder arithmetic, LLVM orders it one way in fresh code and another in cached code.
    flags += ",numba__fastmath=False"
    return {"PYTENSOR_FLAGS": ",".join(filter(None, [os.environ.get("PYTENSOR_FLAGS"), flags]))}


BACKEND = Backend(
    __name__,
    libraries=("pymc", "pytensor", "nutpie", "numba"),
    options={"sampler": ("nutpie", "pymc")},
    accepts_rewrites=True,
    accepts_whitening=True,
    offers_density=True,
    suffixes=(".py",),
    marker="pymc",
    import_cost=4,
    compile_cost=2,
    recompiles=True,
    held_points=lambda sampler, at_once, unthinned: (
        sampler.chains * unthinned + at_once * (sampler.warmup or 0)
    ),
    environment=_environment,
    colour="#009E73",
)
