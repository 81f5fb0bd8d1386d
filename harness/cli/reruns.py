"""What a command does about the results that its folder already holds."""

import contextlib
import json
import re
from collections.abc import Collection
from pathlib import Path

from harness.errors import HarnessError
from harness.folders.attempt import UNFINISHED, inputs_of, output_for, withdraw
from harness.folders.manifest import CALIBRATION_FILES, is_our_hydra_config
from harness.folders.notices import of_failure
from harness.folders.output import Occupied, Output, held

LEDGER = ".jobs"
SWEEP_FILES = ("sweep.csv", "report.html", "sweep.json")
_ONLY_LOOKING = re.compile(
    r"task=(export|report|predict|count_hmda)$|--(cfg|info|help|hydra-help)|-[cih]$"
)
# Folders whose verdict is to go if the command ends before a fit has taken charge of them.
at_stake: list[Path] = []
# What the command names as contenders. A stored run among them stays as it is, come what may.
contenders: set[Path] = set()
_SWEEPING = "A sweep was interrupted, or is still running."


def note_contenders(overrides: list[str]) -> None:
    """Take every word of a contender's override for a path, also in a list or a mapping."""
    values = (x.partition("=")[2] for x in overrides if x.lstrip("+").startswith("contenders"))
    words = (word.strip() for x in values for word in (x, *re.split(r"""[][{}(),:'"]""", x)))
    contenders.update(inputs_of({}, dict(enumerate(filter(None, words)))))


def note_folders(arguments: list[str]) -> None:
    """Find the output folder without Hydra, which may refuse the command or be interrupted."""
    note_contenders(arguments)
    if not any(map(_ONLY_LOOKING.match, arguments)):
        found = (re.fullmatch(r"\+*hydra\.(?:run|sweep)\.dir=(['\"]?)(.+)\1", x) for x in arguments)
        at_stake.extend(Path(match[2]).absolute() for match in found if match)


def _withdraw_sweep(output: Output, reason: str) -> None:
    if output.is_replaceable("sweep.json"):
        earlier = (output.folder / "sweep.json").read_bytes()
        output.remove(["sweep.json"])
        with contextlib.suppress(HarnessError):
            output.commit({"earlier": {"sweep.earlier.json": earlier}})
    for entry in (output.folder / LEDGER).glob("[0-9]*.json"):
        with contextlib.suppress(OSError, ValueError, KeyError):
            _withdraw_from(output.folder / json.loads(entry.read_bytes())["folder"], reason)


def _withdraw_from(folder: Path, reason: str) -> None:
    with contextlib.suppress(HarnessError, OSError):
        if folder.is_dir():
            with output_for(folder, contenders) as output:
                withdraw(output, reason)
                _withdraw_sweep(output, reason)


def give_up(reason: str = UNFINISHED) -> None:
    """Leave no success in a folder that will get no new result, and no half-written file."""
    for output in held:
        with contextlib.suppress(HarnessError, OSError):
            output.settle(checked=True)
    while at_stake:
        _withdraw_from(at_stake.pop(), reason)


def begin_sweep(folder: Path, task: object) -> None:
    """Hold a sweep's folder until this process ends, if the sweep can be stored there."""
    output = output_for(folder, contenders).__enter__()
    at_stake.clear()
    withdraw(output, _SWEEPING)
    _withdraw_sweep(output, _SWEEPING)
    output.check(dict.fromkeys(CALIBRATION_FILES if task == "calibrate" else SWEEP_FILES))
    # Hydra writes the first itself, and the second is emptied.
    ours = {
        "multirun.yaml": is_our_hydra_config(folder / "multirun.yaml"),
        LEDGER: all(re.match(r"\.?(plan|\d+)\.json", x.name) for x in (folder / LEDGER).glob("*")),
    }
    for name, is_ours in ours.items():
        if (folder / name).exists() and not is_ours:
            raise Occupied(f"{folder / name} is not an earlier sweep's. Choose another folder.")


def end_sweep(folder: Path, jobs: Collection[str]) -> None:
    """Leave no verdict at all beside the earlier runs that are no job of a finished sweep."""
    notices, own = of_failure(_SWEEPING), {(folder / job).resolve() for job in jobs}
    for path in list(folder.resolve().rglob("junit.xml")):
        with contextlib.suppress(HarnessError, OSError):
            if path.parent not in own and path.read_bytes() == notices["junit.xml"].encode():
                with holding(path.parent) as output:
                    output.remove(notices)


def holding(folder: Path) -> contextlib.AbstractContextManager[Output]:
    mine = [output for output in held if output.folder == folder.resolve()]
    return contextlib.nullcontext(mine[0]) if mine else Output(folder)
