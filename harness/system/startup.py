"""Shortens the start of a process that the harness owns."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """Import without the garbage collector, which would scan the modules again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
