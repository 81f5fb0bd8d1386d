"""Keeps an earlier success from reaching CI while a rerun has not succeeded."""

import contextlib
import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from harness.errors import HarnessError, explain
from harness.folders.notices import of_failure
from harness.folders.output import Occupied, Output

UNFINISHED = "It was interrupted, or is still running."


def inputs_of(model: Mapping[str, Any], contenders: Any) -> frozenset[Path]:
    """Return the data files, programs and stored runs that a config names."""
    named = [model.get("data")]
    for entry in contenders.values() if isinstance(contenders, Mapping) else ():
        named += [entry.get("path"), entry.get("data")] if isinstance(entry, Mapping) else [entry]
    paths = (Path(os.path.expanduser(x)) for x in named if isinstance(x, str | Path))  # noqa: PTH111
    # A stored run may be fitted again in place, and then brings its columns along.
    return frozenset(
        path.resolve()
        for path in paths
        if os.path.exists(path) and path.name != "used_columns.parquet"  # noqa: PTH110
    )


def output_for(folder: str | os.PathLike[str], inputs: Collection[Path]) -> Output:
    output = Output(folder, inputs)
    if {output.folder, output.folder / "failed"} & output.inputs:
        raise Occupied(
            f"{output.folder} holds a stored run that is a contender, so it cannot also take the"
            " results. Choose another folder."
        )
    return output


def withdraw(output: Output, reason: str = UNFINISHED) -> None:
    """Leave CI a failure in place of an earlier run's verdict. The run itself stays whole."""
    notices = of_failure(reason)
    if removed := output.remove(notices):
        # If they cannot be written, as on a full disk, CI finds no verdict at all.
        with contextlib.suppress(HarnessError):
            output.commit({"notice": {name: notices[name] for name in removed}})


@contextlib.contextmanager
def attempt(folder: str | os.PathLike[str], inputs: Collection[Path]) -> Iterator[Output]:
    """Hold a folder for a fit. From here until the fit is stored, it shows CI no success."""
    with output_for(folder, inputs) as output:
        withdraw(output)
        try:
            yield output
        except Exception as error:
            withdraw(output, explain(error))
            raise
