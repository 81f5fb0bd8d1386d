"""Runs Hydra, and turns whatever happens into a message and an exit status."""

import io
import os
import sys
from pathlib import Path
from typing import Any, cast

import hydra
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from harness import backends
from harness.cli import hints, interruption, keys, ledger, plugins, reruns
from harness.configs import limits
from harness.errors import HarnessError
from harness.system.paths import CONF
from harness.system.startup import uncollected

_MISTAKES = (HydraException, OmegaConfBaseException, YAMLError, OSError, ValueError, RecursionError)
# The exit status of each job that this process has begun.
_statuses: list[int] = []


def _start_a_worker(config: DictConfig) -> None:
    """Let the slowest library load while this process does. More would delay an error message."""
    from harness.backends import pool

    interruption.last_acts.append(pool.stop_all)
    chosen = config.get("backend") if config.task == "fit" else None
    names = [name for name in backends.SHIPPED if isinstance(chosen, DictConfig) and name in chosen]
    if names := [name for name in names if not backends.get(name).missing()]:
        pool.worker(max(names, key=lambda name: backends.get(name).import_cost))


def _perform(config: DictConfig) -> int:
    hydra_config = HydraConfig.get()
    if hydra_config.mode == RunMode.RUN:
        is_fit = config.task not in ("export", "report", "predict", "count_hmda")
        reruns.at_stake[:] = [*reruns.at_stake, Path(hydra_config.runtime.output_dir)] * is_fit
        keys.require_mode(False, [*hydra_config.overrides.hydra, *hydra_config.overrides.task])
        keys.require_read(config.task, hydra_config.overrides.task)
    # Counting needs none of the fitting code, whose imports would take a third of its time.
    if config.task == "count_hmda" and hydra_config.mode == RunMode.RUN:
        with uncollected():
            from harness.mortgages.hmda import write_counts

        options = cast(dict[str, Any], OmegaConf.to_container(config.hmda, resolve=True))
        print(write_counts(options, Path(hydra_config.runtime.output_dir) / "counts.csv"))
        return 0
    if "harness.cli.tasks" not in sys.modules:
        _start_a_worker(config)
        with uncollected():
            import harness.cli.tasks  # noqa: F401
    from harness.cli.tasks import perform

    return perform(config)


def _fail(message: str) -> None:
    print(message, file=sys.stderr)
    reruns.give_up(message)


def _task(config: DictConfig) -> None:
    _statuses.append(1)
    try:
        _statuses[-1] = _perform(config)
    except HarnessError as error:
        _fail(str(error))


def _run() -> int:
    failure = 0
    try:
        # Hydra alone refuses overrides on both sides of a flag.
        overrides = get_args_parser().parse_intermixed_args().overrides
        sys.argv[1:] = [*(word for word in sys.argv[1:] if word not in overrides), *overrides]
        plugins.register(sys.argv[1:])
        with limits.bounded():
            hydra.main(str(CONF), "config", version_base="1.3")(_task)()
    except SystemExit as ending:
        return 1 if ending.code else 0
    except Exception as error:
        failure = 1
        if isinstance(error, _MISTAKES) and not _statuses:
            _fail(hints.explain(error, sys.argv))
        elif ledger.sweeps:
            # The jobs that finished are still reported.
            print(f"The launcher failed: {str(error).strip()[:600]}", file=sys.stderr)
        else:
            raise
    if ledger.sweeps and (not failure or ledger.has_entries(ledger.sweeps[-1])):
        from harness.cli.tasks import conclude_sweep

        return conclude_sweep(ledger.sweeps[-1]) or failure
    return failure or (_statuses[-1] if _statuses else 0)


def exit_status() -> int:
    # Hydra then raises its errors, rather than printing them and leaving.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    status = 1
    try:
        status = _run()
    except HarnessError as error:
        _fail(str(error))
    finally:
        if status:
            reruns.give_up("The command failed before the fit.")
    return status
