"""Runs a Stan program written by hand. Only the engine that is chosen gets imported."""

from collections.abc import Callable

from harness.backends.protocol import Plan, Port, Program
from harness.backends.stan import engines


def start(program: Program, plan: Plan, notify: Callable[[str], None]) -> Port:
    def on_stanli() -> Port:
        from harness.backends.stan.stanli_port import StanliPort

        return StanliPort(program, plan, notify)

    def on_cmdstan() -> Port:
        from harness.backends.stan.on_cmdstan import CmdStanPort

        return CmdStanPort(program, plan, notify)

    return engines.start(program, notify, on_stanli, on_cmdstan)


RUNNER = start
