"""Runs a Stan program written by hand."""

from harness.backends.protocol import Loader, Port
from harness.backends.stan import engines

RUNNER: Loader[Port] = engines.loader(lambda engine: engine.port)
