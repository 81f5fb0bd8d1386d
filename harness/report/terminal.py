"""Progress and results in the terminal."""

from __future__ import annotations

import re
import sys
from typing import TYPE_CHECKING, Self

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from harness.records.run import RunRecord
from harness.report import findings, predictions, speed_tables, tables
from harness.report.tables import TextTable, headline
from harness.system.progress import Progress

if TYPE_CHECKING:
    from pathlib import Path

    import pandas as pd

    from harness.records.sweep import Sweep

__all__ = ["Display", "headline", "show_predictions", "show_run", "show_sweep", "show_verdict"]
_STYLES = {0: "bold green", 1: "bold red", 3: "bold red", 4: "bold yellow"}


def _text(words: str, style: str = "") -> Text:
    """A user's text is shown as it is: neither markup nor escape codes in it take effect."""
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", words), style)


class Display(Progress):
    """A spinner on a terminal, and a line for each step in a log."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix, self._console = prefix, Console(stderr=True)
        self._status = self._console.status(_text(f"{prefix} Reading the model".strip()))

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._status.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._status.stop()

    def step(self, text: str) -> None:
        self._status.update(_text(f"{self._prefix} {text}".strip()))
        if not self._console.is_terminal and not self._prefix:
            print(text, file=sys.stderr)

    def notice(self, text: str) -> None:
        self._console.print(_text(text), soft_wrap=True)


def _console() -> Console:
    return Console() if sys.stdout.isatty() else Console(width=200)


def _show(console: Console, table: TextTable) -> None:
    if not table:
        return
    grid = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
    for i, column in enumerate(table.columns):
        grid.add_column(
            _text(column), justify="left" if i in table.text else "right", overflow="fold"
        )
    for row in table.rows:
        grid.add_row(*map(_text, row))
    console.print(_text(f"\n{table.title}", "bold"), grid, sep="\n")
    _say(console, [table.note], "dim")


def _say(console: Console, lines: list[str], style: str = "") -> None:
    for line in filter(None, lines):
        console.print(_text(line, style), soft_wrap=True)


def show_run(run: RunRecord) -> None:
    console, result = _console(), run.result
    _say(console, [result["title"]], "bold")
    if result["spec"]:
        _say(console, [line for line in result["spec"]["likelihood"] if line != result["title"]])
    if result["data"] and result["data"]["rows"]:
        _say(console, [f"Data: {result['data']['source']}, {result['data']['rows']:,} rows."])
    _say(console, result["notes"])
    for table in (
        tables.columns_read(run, 40),
        tables.priors(run),
        *tables.posterior(run, 30),
        findings.effects(run),
        findings.leave_one_out(run),
        speed_tables.speeds(run),
    ):
        _show(console, table)
    console.print()
    _say(console, [findings.sensitivity_line(run), *tables.caveats(run)])
    _say(console, [f"Verdict: {headline(run)}"], _STYLES[run.exit_status])
    _say(console, [*result["explanation"], f"Results: {run.folder}/report.html"])


def show_verdict(title: str, table: TextTable, word: str, status: int, lines: list[str]) -> None:
    console = _console()
    _say(console, [title], "bold")
    _show(console, table)
    console.print()
    _say(console, [f"Verdict: {word}"], _STYLES[status])
    _say(console, lines)


def show_predictions(
    rows: pd.DataFrame | None, effects: pd.DataFrame | None, written: list[Path]
) -> None:
    console, notes = _console(), []
    for table, as_text in ((rows, predictions.rows), (effects, predictions.effects)):
        if table is not None:
            _show(console, as_text(table))
            notes += table.attrs["notes"]
    console.print()
    _say(console, [*dict.fromkeys(notes), *(f"Results: {path}" for path in written)])


def show_sweep(sweep: Sweep) -> None:
    from harness.report import sweep_tables

    console = _console()
    _say(console, sweep_tables.notes(sweep))
    models = sweep_tables.side_by_side(sweep)
    for table in (
        sweep_tables.points(sweep, 4),
        *([models] if models else [sweep_tables.effects(sweep), sweep_tables.shifts(sweep)]),
        sweep_tables.leave_one_out(sweep),
    ):
        _show(console, table)
    if {"backend", "sampler"} & sweep.jobs[0][0].keys():
        _show(console, sweep_tables.speeds(sweep))
    console.print()
    _say(console, sweep.answer, "bold")
    _say(console, sweep_tables.problems(sweep), _STYLES[sweep.exit_status])
    _say(console, [f"Results: {sweep.folder}/report.html"])
