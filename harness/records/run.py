"""All that a finished run holds, and how it is read from its folder."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from harness.agreement.posterior import Posterior
from harness.errors import InputError, suggestion
from harness.folders.output import recover
from harness.formats.findings import Findings
from harness.formats.result import QuantityEntry, Result

if TYPE_CHECKING:
    import xarray as xr

FORMAT = 1
RESULT = "result.json"
SUMMARY_COLUMNS = [
    *("backend", "parameter", "mean", "sd", "mcse_mean", "q2.5", "q97.5"),
    *("hdi_low", "hdi_high", "ess_bulk", "ess_tail", "r_hat"),
]


def _plain(value: Any) -> Any:
    """Return strict JSON's version of a value: NaN and infinity become null."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return str(value) if isinstance(value, Path) else value


def to_json(value: Any) -> str:
    return json.dumps(_plain(value), indent=2) + "\n"


@dataclass(eq=False, repr=False)
class RunRecord:
    """The outcome of fitting one model. `result` holds what result.json does."""

    result: Result
    summary: pd.DataFrame
    analysis: Findings
    # The programs, the resolved spec and the columns used, by their paths in the folder.
    files: dict[str, bytes]
    _posteriors: dict[str, Posterior] = field(default_factory=dict)
    folder: Path | None = None
    # The files and stored runs that it was made from, which saving it must not replace.
    inputs: frozenset[Path] = frozenset()
    _stamps: dict[str, tuple[int, int] | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.result, self.analysis = _plain(self.result), _plain(self.analysis)

    def __repr__(self) -> str:
        return "\n".join(
            [
                f"<Run of {self.result['model']}: {self.verdict or 'one backend'}>",
                *self.result["explanation"],
            ]
        )

    @property
    def verdict(self) -> str | None:
        """agree, disagree or inconclusive; None for one backend."""
        return self.result["verdict"]

    @property
    def exit_status(self) -> int:
        return self.result["exit_status"]

    @property
    def has_failed(self) -> bool:
        """Whether any part failed, even if the rest gave a verdict."""
        statuses = [item["status"] for item in self.result["backends"].values()]
        return self.exit_status == 1 or "failed" in statuses or bool(self.result.get("errors"))

    @property
    def quantities(self) -> list[QuantityEntry]:
        """What the model reports; nothing if the contenders ran without one."""
        return spec["quantities"] if (spec := self.result["spec"]) else []

    @property
    def fitted(self) -> list[str]:
        """The contenders that have draws."""
        return [name for name, item in self.result["backends"].items() if item["draws"]]

    @property
    def converged(self) -> list[str]:
        return [name for name, item in self.result["backends"].items() if item["status"] == "ok"]

    def estimates(self) -> pd.DataFrame:
        """Return the summary of the first converged contender (or else the first), by label."""
        name = next(iter(self.converged or self.fitted), None)
        return self.summary[self.summary["backend"] == name].set_index("parameter")

    def posterior(self, name: str, keep: bool = True) -> Posterior:
        from harness.records import netcdf

        if name not in self.fitted:
            raise InputError(f"The run has no draws of {name!r}.{suggestion(name, self.fitted)}")
        if (posterior := self._posteriors.get(name)) is None:
            path = Path(self.folder or "") / f"{name}.nc"
            if _stamp(path) != self._stamps.get(path.name):
                raise InputError(f"{path} has changed since the run was opened. Load it again.")
            posterior = netcdf.read(path)
        return self._posteriors.setdefault(name, posterior) if keep else posterior

    def tree(self, name: str) -> xr.DataTree:
        """Return what a contender's .nc file holds."""
        from harness.records import netcdf

        return netcdf.to_tree(
            self.posterior(name), self.result["backends"][name], self.result["notes"]
        )

    def assert_agree(self) -> None:
        """Raise AssertionError, with the reasons, unless two or more contenders agree."""
        if self.verdict != "agree":
            raise AssertionError(repr(self))

    @classmethod
    def read(cls, folder: str | Path) -> Self:
        folder = Path(folder).expanduser()
        recover(folder)
        if not (folder / RESULT).is_file():
            raise InputError(f"{folder} holds no finished run: it has no {RESULT}.")
        try:
            result = json.loads((folder / RESULT).read_bytes())
            if result["format"] > FORMAT:
                raise InputError(
                    f"{folder} has format {result['format']}. Upgrade ppl-harness to open it."
                )
            text = dict.fromkeys(["backend", "parameter"], lambda cell: cell.removeprefix("'"))
            summary = pd.read_csv(folder / "summary.csv", converters=text)
            sizes = result.pop("files")
            for name in (f"{key}.nc" for key in result["backends"] if f"{key}.nc" in sizes):
                if (folder / name).stat().st_size != sizes[name]:
                    raise ValueError(f"{name} is not the size that was written")
            kept = [name for name in sizes if name.startswith(("programs/", "model/", "used_"))]
            files = {name: (folder / name).read_bytes() for name in kept}
            return cls(
                result,
                summary,
                json.loads((folder / "analysis.json").read_bytes()),
                files,
                folder=folder.absolute(),
                _stamps={name: _stamp(folder / name) for name in sizes if name.endswith(".nc")},
            )
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"The run in {folder} is damaged: {error}") from error


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None
