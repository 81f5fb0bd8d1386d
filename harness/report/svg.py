"""Small charts as inline SVG, which keeps a page self-contained, sharp and quick to write."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup, escape

from harness.arrays import Array

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
BLUE, ORANGE, GREEN, PINK, SKY, AMBER, GREY = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#E69F00",
    "#555555",
)
WIDTH, ROW = 400, 15
_CHARACTER = 6.9
_UNFILLED = 'fill="none"'


@dataclass(frozen=True)
class Figure:
    title: str
    svg: Markup
    legend: Sequence[tuple[str, str]] = ()
    note: str = ""


def floats(values: Any) -> Array:
    """Return an array in which JSON's null is NaN."""
    return np.array(values, dtype=float)


def extent(*values: Any, pad: float = 0.04) -> tuple[float, float]:
    joined = np.concatenate([floats(x).ravel() for x in values])
    finite = joined[np.isfinite(joined)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    margin = (high - low) * pad if high - low > 1e-13 * abs(high) else abs(high) / 10 or 1
    return low - margin, high + margin


def _ticks(low: float, high: float) -> list[tuple[float, str]]:
    rough = (high - low) / 5
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * k for k in (1, 2, 5, 10) if power * k >= 0.8 * rough)
    digits = (
        max(0, math.floor(math.log10(max(abs(low), abs(high)))) - math.floor(math.log10(step))) + 1
    )
    values = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
    return [(x, f"{x + 0.0:.{max(digits, 6)}g}") for x in values[:: 1 + (digits > 6)]]


class Chart:
    """Marks go in data coordinates. With `rows`, y is the row's position, from the top."""

    def __init__(
        self,
        x: tuple[float, float],
        y: tuple[float, float] | None = None,
        rows: Sequence[str] = (),
        height: int = 150,
        labels: tuple[str, str] = ("", ""),
        show_y: bool = True,
        row_height: int = ROW,
    ) -> None:
        names = [name if len(name) <= 30 else f"{name[:13]}…{name[-16:]}" for name in rows]
        self.x, self.y = x, y or (len(rows) - 0.4, -0.6)
        ticks = list(enumerate(names)) if rows else _ticks(*self.y) if show_y else []
        self.left = (
            12
            + _CHARACTER * max((len(text) for _, text in ticks), default=0)
            + 16 * bool(labels[1])
        )
        self.right, self.top = WIDTH - 14, 6
        self.bottom = self.top + (row_height * len(rows) + 4 if rows else height)
        self.height = self.bottom + 20 + 16 * bool(labels[0])
        self._marks: list[str] = []
        self._frame = [
            self._label(self.left - 6, self._y(at) + 4, text, "end") for at, text in ticks
        ]
        self._frame += [
            f'<path class="grid" d="M{self.left} {self._y(at):.1f}H{self.right}"/>'
            for at, _ in ticks
            if not rows
        ]
        for at, text in _ticks(*x):
            self._frame += [
                f'<path class="grid" d="M{self._x(at):.1f} {self.top}V{self.bottom}"/>',
                self._label(self._x(at), self.bottom + 14, text),
            ]
        self._frame.append(self._label((self.left + self.right) / 2, self.height - 4, labels[0]))
        upright = self._label(-(self.top + self.bottom) / 2, 11, labels[1])
        self._frame.append(f'<g transform="rotate(-90)">{upright}</g>')

    @staticmethod
    def _label(x: float, y: float, text: str, anchor: str = "middle") -> str:
        return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'

    def _x(self, x: Any) -> Any:
        return self.left + (self.right - self.left) * np.clip(
            (floats(x) - self.x[0]) / (self.x[1] - self.x[0]), 0, 1
        )

    def _y(self, y: Any) -> Any:
        return self.bottom - (self.bottom - self.top) * np.clip(
            (floats(y) - self.y[0]) / (self.y[1] - self.y[0]), 0, 1
        )

    def _points(self, *coordinates: Any) -> list[list[float]]:
        pixels = [(self._y if i % 2 else self._x)(values) for i, values in enumerate(coordinates)]
        table = np.column_stack(np.broadcast_arrays(*map(np.atleast_1d, pixels)))
        return list(table[np.isfinite(table).all(axis=1)].round(1).tolist())

    def _path(
        self, path: str, colour: str, width: float, opacity: float = 1, extra: str = ""
    ) -> None:
        style = f'stroke="{colour}" stroke-width="{width}" opacity="{opacity}"'
        self._marks.append(f'<path d="{path}" {style} {extra or _UNFILLED}/>')

    def line(
        self,
        x: Any,
        y: Any,
        colour: str,
        width: float = 1.6,
        opacity: float = 1,
        dashed: bool = False,
    ) -> None:
        if points := self._points(x, y):
            path = "M" + "L".join(f"{a} {b}" for a, b in points)
            self._path(path, colour, width, opacity, 'fill="none" stroke-dasharray="5 4"' * dashed)

    def band(self, x: Any, low: Any, high: Any, colour: str, opacity: float = 0.18) -> None:
        if points := [*self._points(x, low), *self._points(x, high)[::-1]]:
            self._path(
                "M" + "L".join(f"{a} {b}" for a, b in points) + "Z",
                "none",
                0,
                opacity,
                f'fill="{colour}"',
            )

    def segments(
        self,
        x1: Any,
        y1: Any,
        x2: Any,
        y2: Any,
        colour: str,
        width: float = 1.5,
        opacity: float = 1,
    ) -> None:
        self._path(
            "".join(f"M{a} {b}L{c} {d}" for a, b, c, d in self._points(x1, y1, x2, y2)),
            colour,
            width,
            opacity,
        )

    def dots(self, x: Any, y: Any, colour: str, size: float = 5, opacity: float = 1) -> None:
        self._path(
            "".join(f"M{a} {b}h0" for a, b in self._points(x, y)),
            colour,
            size,
            opacity,
            'stroke-linecap="round"',
        )

    def rule(self, x: float) -> None:
        if self.x[0] < x < self.x[1]:
            self.line([x, x], self.y, GREY, 1, dashed=True)

    def intervals(self, y: Any, mean: Any, low: Any, high: Any, colour: str) -> None:
        self.segments(low, y, high, y, colour)
        self.dots(mean, y, colour)

    def figure(self, title: str, legend: Sequence[tuple[str, str]] = (), note: str = "") -> Figure:
        body = "".join([*self._frame, *self._marks])
        frame = f'viewBox="0 0 {WIDTH} {self.height}" role="img" aria-label="{escape(title)}"'
        return Figure(title, Markup(f"<svg {frame}>{body}</svg>"), legend, note)
