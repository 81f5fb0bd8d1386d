"""Chooses between the two engines that run a Stan program."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from harness.backends.protocol import Loader, Notify, Plan, Port, Program, Runner
from harness.backends.stan.answers import Refusal
from harness.errors import BackendError


class Engine(NamedTuple):
    runner: Loader[Runner]
    port: Loader[Port]


def _has_own_cmdstan() -> bool:
    # cmdstanpy looks in these two places, and takes longer to import than stanli takes to fit.
    if not (os.environ.get("CMDSTAN") or (Path.home() / ".cmdstan").exists()):
        return False
    from harness.backends.stan import toolchain

    return toolchain.users_cmdstan() is not None


# Only the engine that is chosen gets imported.
def _stanli() -> Engine:
    from harness.backends.stan.on_stanli import StanliRunner
    from harness.backends.stan.stanli_port import StanliPort

    return Engine(StanliRunner, StanliPort)


def _cmdstan() -> Engine:
    from harness.backends.stan import cmdstan_stock, cmdstan_tuned

    def runner(program: Program, plan: Plan, notify: Notify) -> Runner:
        if plan.gaussian:
            return cmdstan_tuned.TunedRunner(program, plan, notify)
        return cmdstan_stock.StockRunner(program, plan, notify)

    return Engine(runner, cmdstan_stock.CmdStanPort)


def loader[T](kind: Callable[[Engine], Loader[T]]) -> Loader[T]:
    """Return a loader that picks an engine, and then its runner or its port."""

    def load(program: Program, plan: Plan, notify: Notify) -> T:
        engine = program.options.get("engine", "auto")
        if engine == "stanli" or (engine == "auto" and not _has_own_cmdstan()):
            try:
                return kind(_stanli())(program, plan, notify)
            except Refusal as reason:
                said = f"stanli cannot run {program.path or 'the Stan program'}: {reason}."
                if engine == "stanli":
                    mend = "Set backend.stan.engine to auto or cmdstan."
                    raise BackendError(f"{said} {mend}") from None
                notify(f"{said} Going on with CmdStan.")
        return kind(_cmdstan())(program, plan, notify)

    return load
