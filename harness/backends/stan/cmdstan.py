"""Runs a compiled Stan program, and reads the CSV file that it writes.

This serves the tuned path and the densities, which need settings that cmdstanpy hides.
"""

import io
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pyarrow import csv

from harness.arrays import Array
from harness.errors import BackendError


@dataclass(frozen=True, eq=False)
class Output:
    header: str
    table: Array
    comments: str

    def column(self, name: str) -> Array:
        return self.table[:, self.header.split(",").index(name)].copy()

    def setting(self, name: str) -> int:
        return int(re.findall(rf"\b{name} = (\d+)", self.comments)[0])


def words(**settings: Any) -> list[str]:
    """Return the arguments for those settings that are not None."""
    return [f"{name}={value}" for name, value in settings.items() if value is not None]


def stopped(console: str) -> BackendError:
    reason = console.strip().splitlines()[-6:]
    return BackendError("\n".join(["Stan stopped:", *filter(str.strip, reason)]))


def run(executable: Path, arguments: list[str], data: Path, output: Path, digits: int) -> Output:
    command = [str(executable), *arguments, "data", f"file={data}", "output"]
    command += words(file=output, sig_figs=digits, refresh=0)
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    if done.returncode:
        raise stopped(done.stdout.decode(errors="replace"))
    lines = output.read_bytes().splitlines()
    output.unlink()
    header, *rows = (line for line in lines if not line.startswith(b"#"))
    # As one long column, the numbers parse at the same rate however wide the table is.
    numbers = csv.read_csv(
        io.BytesIO(b",".join(rows).replace(b",", b"\n")),
        csv.ReadOptions(use_threads=False, column_names=["x"]),
        convert_options=csv.ConvertOptions(column_types={"x": "float64"}, null_values=[]),
    )
    comments = b"\n".join(line for line in lines if line.startswith(b"#"))
    table = np.concatenate([np.from_dlpack(chunk) for chunk in numbers["x"].chunks])
    return Output(header.decode(), table.reshape(len(rows), -1), comments.decode(errors="replace"))
