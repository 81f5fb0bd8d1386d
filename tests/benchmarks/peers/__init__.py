from harness.system.cores import available_cores

CHAINS, CORES = 4, available_cores()
# Each library's variants, its default first.
VARIANTS = {
    "stan": ("diag", "dense"),
    "numpyro": ("diag", "dense"),
    "pymc": ("diag", "low_rank"),
    "emcee": ("stretch", "de"),
    "bambi": ("diag",),
}
