"""Chooses between the two engines that run a Stan program."""

import os
from collections.abc import Callable
from pathlib import Path

from harness.backends.protocol import Plan, Program
from harness.errors import BackendError


class Refusal(BackendError):
    """stanli cannot run a program as CmdStan would. The message says why."""


def label(engine: str, plan: Plan) -> dict[str, str]:
    metric = "Laplace-whitened" if plan.gaussian else "adapted diagonal metric"
    return {"engine": engine.lower(), "algorithm": f"{engine} NUTS, {metric}"}


def _has_own_cmdstan() -> bool:
    # cmdstanpy looks in these two places, and takes longer to import than stanli takes to fit.
    if not (os.environ.get("CMDSTAN") or (Path.home() / ".cmdstan").exists()):
        return False
    from harness.backends.stan import toolchain

    return toolchain.users_cmdstan() is not None


def start[T](
    program: Program,
    notify: Callable[[str], None],
    on_stanli: Callable[[], T],
    on_cmdstan: Callable[[], T],
) -> T:
    engine = program.options.get("engine", "auto")
    if engine == "cmdstan" or (engine == "auto" and _has_own_cmdstan()):
        return on_cmdstan()
    try:
        return on_stanli()
    except Refusal as reason:
        said = f"stanli cannot run {program.path or 'the Stan program'}: {reason}."
        if engine == "stanli":
            raise BackendError(f"{said} Set backend.stan.engine to auto or cmdstan.") from None
        notify(f"{said} Going on with CmdStan.")
    return on_cmdstan()
