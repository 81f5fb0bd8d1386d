"""Runs a generated Stan program. Only the engine that is chosen gets imported."""

from collections.abc import Callable

from harness.backends.protocol import Plan, Program, Runner
from harness.backends.stan import engines


def start(program: Program, plan: Plan, notify: Callable[[str], None]) -> Runner:
    def on_stanli() -> Runner:
        from harness.backends.stan.on_stanli import StanliRunner

        return StanliRunner(program, plan, notify)

    def on_cmdstan() -> Runner:
        from harness.backends.stan.on_cmdstan import CmdStanRunner

        return CmdStanRunner(program, plan, notify)

    return engines.start(program, notify, on_stanli, on_cmdstan)


RUNNER = start
