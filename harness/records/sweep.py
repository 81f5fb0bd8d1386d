"""What a sweep shows as a whole. It reads only stored runs."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.agreement import convergence, equivalence, verdict
from harness.agreement.parity import Parity
from harness.agreement.verdict import Standing, Verdict
from harness.errors import InputError
from harness.formats.findings import EffectSize
from harness.records.ranking import Rank, ranked
from harness.records.run import FORMAT, SUMMARY_COLUMNS, RunRecord
from harness.settings import Check, Margins

# A shift counts as real when it is this many Monte Carlo errors, and as large from this many sds.
NOTICEABLE, LARGE = 4, 0.5
# A posterior sd has changed when it is this many times another, well past Monte Carlo error.
WIDER = 1.25
_NAMES = {"mean": "mean", "sd": "sd", "q2.5": "low", "q97.5": "high", "mcse_mean": "error"}


def titled_effects(run: RunRecord) -> dict[str, EffectSize]:
    """Return a run's effects under titles that none of its other quantities has."""
    taken, found = set(run.summary["parameter"]), dict[str, EffectSize]()
    for effect in run.analysis.get("effects", ()):
        label, kind = effect["label"], effect["kind"]
        found[label if kind == "contrast" and label not in taken else f"{label} ({kind})"] = effect
        if "population" in effect:
            found[f"{label} ({kind}, for the population)"] = effect["population"]
    return found


def _estimate(effect: EffectSize) -> dict[str, float]:
    values = [effect["mean"], effect["sd"], effect["low"], effect["high"], effect["error"]]
    return dict(zip(_NAMES.values(), np.array(values, dtype=float).tolist(), strict=True))


@dataclass(eq=False)
class Point:
    """The jobs that share every setting but the backend."""

    settings: dict[str, str]
    runs: list[RunRecord] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.settings.items()) or "all jobs"

    @cached_property
    def verdict(self) -> Verdict:
        if len(self.runs) + len(self.errors) == 1 and self.runs:
            result = self.runs[0].result
            return Verdict(
                result["verdict"],
                result["exit_status"],
                result["odd_one_out"],
                result["explanation"],
            )
        if not self.runs:
            return Verdict(None, verdict.FAILED, None, self.errors)
        settings = self.runs[0].result["settings"]
        check = Check(**settings["check"] | {"margin": Margins(**settings["check"]["margin"])})
        standings = {
            f"job {i + 1}": Standing(x, Parity("not checked", ""), None)
            for i, x in enumerate(self.errors)
        }
        sound = {}
        for run in self.runs:
            for name, item in run.result["backends"].items():
                posterior = run.posterior(name, keep=False) if item["draws"] else None
                found = convergence.assess(posterior, check) if posterior else None
                found = replace(found, problems=tuple(item["problems"])) if found else None
                standings[name] = Standing(
                    item["error"],
                    Parity(**item["parity"]),
                    found,
                    posterior.count if posterior else 0,
                )
                if posterior and standings[name].status == "ok":
                    sound[name] = posterior
        comparison = equivalence.compare(sound, check.margin, 1, settings["seed"])
        errors = [error for run in self.runs for error in run.result.get("errors", ())]
        return verdict.decide(standings, comparison).after(list(dict.fromkeys(errors)))

    @property
    def outcome(self) -> str:
        status = self.verdict.exit_status
        return (
            "failed"
            if status == verdict.FAILED
            else self.verdict.word or ("unconverged" if status else "converged")
        )

    @cached_property
    def run(self) -> RunRecord | None:
        """The first run with a converged fit, whose estimates stand for the point."""
        return next((run for run in self.runs if run.converged), None)

    def scale_of(self, quantity: str) -> str | None:
        """Return the link that a coefficient is on. Under two links it is not the same thing."""
        assert self.run is not None
        spec = self.run.result["spec"]
        is_own = any(q["label"] == quantity and q["sampled"] for q in self.run.quantities)
        return spec["link"] if spec and is_own else None

    @cached_property
    def effects(self) -> dict[str, dict[str, float]]:
        """The effects, contrasts and predictions that the model asks for."""
        return {
            title: _estimate(effect)
            for title, effect in (titled_effects(self.run) if self.run else {}).items()
            if effect["mean"] is not None
        }

    @cached_property
    def estimates(self) -> dict[str, dict[str, float]]:
        """The quantities of interest, and then the effects."""
        if self.run is None:
            return {}
        rows = self.run.estimates().to_dict("index")
        wanted = self.run.analysis.get("interest") or list(rows)[:10]
        found = {
            str(label): {new: rows[label][old] for old, new in _NAMES.items()} for label in wanted
        }
        return found | self.effects


@dataclass(frozen=True)
class Shift:
    """The most that a quantity's mean moves between two points that differ in one key."""

    key: str
    quantity: str
    sds: float
    error: float
    between: tuple[str, str]
    # The largest ratio of two such points' posterior sds.
    widening: float = 1.0

    @property
    def reading(self) -> str:
        if self.sds <= NOTICEABLE * self.error:
            return "within Monte Carlo error"
        return "large" if self.sds >= LARGE else "real but small"


@dataclass(eq=False)
class Sweep:
    folder: Path
    keys: list[str]
    points: list[Point]
    # Each job's swept settings, with its run or its error.
    jobs: list[tuple[dict[str, str], RunRecord | str]]

    @property
    def exit_status(self) -> int:
        return verdict.worst_status(point.verdict.exit_status for point in self.points)

    @cached_property
    def quantities(self) -> list[str]:
        return list(dict.fromkeys(label for point in self.points for label in point.estimates))

    @cached_property
    def effects(self) -> list[str]:
        return list(dict.fromkeys(title for point in self.points for title in point.effects))

    @cached_property
    def shifts(self) -> list[Shift]:
        shifts = []
        for key, quantity in itertools.product(self.keys, self.quantities):
            lines: dict[tuple[str, ...], list[Point]] = defaultdict(list)
            for point in filter(lambda p: quantity in p.estimates, self.points):
                lines[tuple(x for k, x in point.settings.items() if k != key)].append(point)
            found = [
                _shift(key, quantity, *pair)
                for line in lines.values()
                for pair in itertools.combinations(line, 2)
                if pair[0].scale_of(quantity) == pair[1].scale_of(quantity)
            ]
            if found := [shift for shift in found if math.isfinite(shift.sds)]:
                widening = max(shift.widening for shift in found)
                shifts.append(replace(max(found, key=lambda shift: shift.sds), widening=widening))
        return shifts

    @property
    def answer(self) -> list[str]:
        lines = []
        for key in self.keys:
            if own := [shift for shift in self.shifts if shift.key == key]:
                real = [s for s in own if s.sds > NOTICEABLE * s.error]
                top = max(real or own, key=lambda shift: shift.sds)
                size = f"{top.sds:.2f} posterior sd (Monte Carlo error {top.error:.2f})"
                if not real:
                    lines.append(
                        f"No mean depends on {key} beyond Monte Carlo error. The largest shift is"
                        f" {size}, in {top.quantity}."
                    )
                else:
                    strength = "depends on" if top.sds >= LARGE else "depends slightly on"
                    lines.append(
                        f"{top.quantity} {strength} {key}: it moves by {size} from {top.between[0]}"
                        f" to {top.between[1]}."
                    )
            if own and (widest := max(own, key=lambda shift: shift.widening)).widening > WIDER:
                lines.append(
                    f"The posterior sd of {widest.quantity} changes {widest.widening:.2g}-fold with"
                    f" {key}."
                )
        if left_out := sum(point.run is None for point in self.points):
            lines.append(
                f"{left_out} of the {len(self.points)} points have no converged fit, and are left"
                " out of this."
            )
        return lines

    def leave_one_out(self) -> list[list[Rank]]:
        return ranked(
            {
                p.label: p.run.analysis["loo"]
                for p in self.points
                if p.run and "loo" in p.run.analysis
            }
        )

    def table(self) -> pd.DataFrame:
        parts = [
            (settings, run.summary.copy())
            for settings, run in self.jobs
            if isinstance(run, RunRecord)
        ]
        for settings, part in parts:
            for position, key in enumerate(self.keys):
                part.insert(position, key, settings[key])
        empty = pd.DataFrame(columns=[*self.keys, *SUMMARY_COLUMNS])
        return pd.concat([part for _, part in parts if len(part)] or [empty], ignore_index=True)

    def record(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "exit_status": self.exit_status,
            "answer": self.answer,
            "points": [
                {
                    "settings": p.settings,
                    "verdict": p.verdict.word,
                    "exit_status": p.verdict.exit_status,
                    "explanation": p.verdict.explanation,
                    "estimates": p.estimates,
                }
                for p in self.points
            ],
            "shifts": [asdict(shift) | {"reading": shift.reading} for shift in self.shifts],
            "loo": self.leave_one_out(),
        }


def _shift(key: str, quantity: str, first: Point, second: Point) -> Shift:
    a, b = first.estimates[quantity], second.estimates[quantity]
    unit = math.sqrt((a["sd"] ** 2 + b["sd"] ** 2) / 2) or 1e-300
    narrow, wide = sorted([a["sd"], b["sd"]])
    # A constant has no Monte Carlo error to estimate.
    error = math.hypot(*np.nan_to_num(np.array([a["error"], b["error"]], dtype=float))) / unit
    return Shift(
        key,
        quantity,
        abs(a["mean"] - b["mean"]) / unit,
        error,
        (first.settings[key], second.settings[key]),
        wide / narrow if narrow > 0 else 1.0,
    )


def gather(folder: Path, entries: list[dict[str, Any]]) -> Sweep:
    points: dict[tuple[str, ...], Point] = {}
    jobs: list[tuple[dict[str, str], RunRecord | str]] = []
    for entry in entries:
        settings = {key: value for key, value in entry["settings"].items() if key != "backend"}
        point = points.setdefault(tuple(settings.values()), Point(settings))
        try:
            if "error" in entry:
                raise InputError(entry["error"])
            point.runs.append(run := RunRecord.read(folder / entry["folder"]))
            jobs.append((entry["settings"], run))
        except InputError as error:
            point.errors.append(str(error))
            jobs.append((entry["settings"], str(error)))
    return Sweep(folder, list(next(iter(points.values())).settings), list(points.values()), jobs)
