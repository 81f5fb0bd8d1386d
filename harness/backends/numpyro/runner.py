"""Runs a generated NumPyro program."""

from harness.backends.numpyro.tuned import TunedRunner
from harness.backends.protocol import Loader, Notify, Plan, Program, Runner


def load(program: Program, plan: Plan, notify: Notify) -> Runner:
    if plan.gaussian:
        return TunedRunner(program, plan, notify)
    from harness.backends.numpyro.stock import StockRunner

    return StockRunner(program, plan, notify)


RUNNER: Loader[Runner] = load
