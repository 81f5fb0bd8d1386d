"""How many cores this process may use."""

import os


def available_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    allotted = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return min(cores or 1, int(allotted)) if allotted.isdigit() else cores or 1
