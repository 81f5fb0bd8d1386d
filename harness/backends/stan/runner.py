"""Runs a generated Stan program."""

from harness.backends.protocol import Loader, Runner
from harness.backends.stan import engines

RUNNER: Loader[Runner] = engines.loader(lambda engine: engine.runner)
