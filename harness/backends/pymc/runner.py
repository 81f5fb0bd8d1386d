"""Runs a generated PyMC program."""

from harness.backends.protocol import Loader, Notify, Plan, Program, Runner
from harness.backends.pymc.stock import StockRunner
from harness.backends.pymc.tuned import TunedRunner


def load(program: Program, plan: Plan, notify: Notify) -> Runner:
    if plan.gaussian:
        return TunedRunner(program, plan, notify)
    return StockRunner(program, plan, notify)


RUNNER: Loader[Runner] = load
