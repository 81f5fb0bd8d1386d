"""What passes between the harness and a runner. A runner never sees a Model."""

from __future__ import annotations

import inspect
import sys
import sysconfig
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from harness.arrays import Array, Values
from harness.errors import BackendError, suggestion
from harness.optimize.gaussian import Gaussian
from harness.system.paths import cache_root

# The name under which a runner returns unconstrained points.
POINT = "point__"
# A probe starts with the mode, where layouts may meet by symmetry, and then a random point.
LAYOUT_POINTS = 2
# ArviZ's names for what NUTS tells of each draw.
STATS: dict[str, type] = {
    "diverging": bool,
    "n_steps": int,
    "tree_depth": int,
    "energy": float,
    "lp": float,
    "step_size": float,
    "acceptance_rate": float,
}


@dataclass(frozen=True, eq=False)
class Program:
    backend: str
    source: str
    inputs: Mapping[str, Any]
    # The program's name for each parameter of the model, in the order of the shared layout.
    names: Mapping[str, str] = field(default_factory=dict)
    # Where a program written by hand came from. A generated one has no path.
    path: Path | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    # The same density over whitened coordinates, for a library that cannot be wrapped in them.
    whitened: str | None = None
    # The inputs that will have other values when a program written by hand is next loaded.
    varying: tuple[str, ...] = ()

    @property
    def shapes(self) -> tuple[Any, ...]:
        """What a compiler that specialises on sizes must tell programs apart by."""
        return tuple(
            (
                (name, value.shape, value.dtype.kind)
                if isinstance(value, np.ndarray)
                else (name, value)
            )
            for name, value in self.inputs.items()
        )

    def module(self) -> types.ModuleType:
        """Run a Python program's source, and return what it defines."""
        module = types.ModuleType(f"{self.backend}_program")
        module.__file__ = str(self.path or module.__name__)
        sys.modules[module.__name__] = module
        if self.path:
            # It has the process to itself. Bytecode would outlive an edit in the same second.
            sys.path.insert(0, str(self.path.parent))
            sys.dont_write_bytecode = True
        exec(compile(self.source, module.__file__, "exec"), module.__dict__)
        return module

    def entry(self, module: types.ModuleType, default: str) -> Any:
        name = self.options.get("function") or default
        if not hasattr(module, name):
            known = [key for key, item in vars(module).items() if inspect.isfunction(item)]
            raise BackendError(f"{module.__file__} defines no {name!r}.{suggestion(name, known)}")
        return getattr(module, name)

    def arguments(self, function: Callable[..., Any], skip: int = 0) -> dict[str, Any]:
        """Return the inputs that a function names. An argument `data` gets them all."""
        chosen: dict[str, Any] = {}
        for name, item in list(inspect.signature(function).parameters.items())[skip:]:
            if item.kind is item.VAR_KEYWORD:
                chosen |= self.inputs
            elif name in self.inputs or name == "data":
                chosen[name] = self.inputs.get(name, self.inputs)
            elif item.default is item.empty and item.kind is not item.VAR_POSITIONAL:
                raise BackendError(
                    f"{function.__name__}() needs {name!r}, which is not in the data. "
                    f"Supply it under the contender's `data`.{suggestion(name, self.inputs)}"
                )
        return chosen


@dataclass(frozen=True, eq=False)
class Plan:
    """One request for draws. A setting of None leaves the library's own default."""

    chains: int
    draws: int
    cores: int
    seed: tuple[int, ...]
    warmup: int | None = None
    thin: int | None = None
    target_accept: float | None = None
    max_depth: int | None = None
    # The tuned sampler has starts and, if the backend accepts whitening, a preconditioner.
    gaussian: Gaussian | None = None
    starts: Probe | None = None
    # With no preconditioner: the mode, for a library that refuses a start far out.
    mode: Probe | None = None
    # The coordinates of scale and shape parameters, whose tails are seldom Gaussian.
    scales: tuple[int, ...] = ()
    # How many times the usual work a sampler with no trajectory should put into each draw.
    effort: int = 1

    def chain_seed(self, chain: int) -> int:
        return int(np.random.SeedSequence([*self.seed, chain]).generate_state(1)[0] >> 1)


@dataclass(frozen=True, eq=False)
class Probe:
    """Points, both in the shared unconstrained layout and as values under the program's names."""

    points: Array | None
    values: Values
    # For a generated program: each parameter's part of the points, under its name there.
    free: Values = field(default_factory=dict)

    def is_laid_out(self, size: int, constrain: Callable[[Array], Values]) -> bool:
        """Whether a library's own unconstrained layout is the shared one, given its map to values.

        It is not where the library has its own transform for a simplex, say.
        """
        if self.points is None or self.points.shape[1] != size:
            return False
        return all(
            np.allclose(np.ravel(own[name]), np.ravel(x[i]), 1e-9, 1e-12)
            for i, own in enumerate(map(constrain, self.points[:LAYOUT_POINTS]))
            for name, x in self.values.items()
        )

    def only(self, sizes: Mapping[str, int | None]) -> Probe | None:
        """Return the probe cut down to a program's own parameters, if it has them all."""
        for name, size in sizes.items():
            if name not in self.values or size not in (None, self.values[name][0].size):
                return None
        return Probe(self.points, {name: self.values[name] for name in sizes})

    def each(self) -> list[dict[str, Array]]:
        rows = zip(*self.values.values(), strict=True)
        return [dict(zip(self.values, row, strict=True)) for row in rows]


@dataclass(frozen=True, eq=False)
class Densities:
    log_density: Array
    gradient: Array | None = None
    # The values that the density is over, with no Jacobian. If none, it is over the points.
    over: tuple[str, ...] = ()

    @classmethod
    def of(cls, function: Callable[[Array], Any], probe: Probe) -> Densities:
        """Evaluate a function that returns a value and a gradient, at each point."""
        assert probe.points is not None
        values, gradients = zip(*(map(np.array, function(x)) for x in probe.points), strict=True)
        return cls(np.array(values), np.array(gradients))


@dataclass(frozen=True, eq=False)
class Batch:
    """Draws with axes (chain, walker, step, ...). A NUTS chain is a single walker."""

    # Values under the program's names, or else points in the shared layout.
    draws: Values | Array
    # What the library reports that it did: `algorithm`, `warmup`, `thin`, `max_depth` and so on.
    settings: dict[str, Any]
    # Density or gradient evaluations after warm-up.
    evaluations: int
    diverging: Array | None = None
    # Whether a chain's walkers steer one another.
    coupled: bool = False
    # The sampler's other statistics for each draw, under ArviZ's names, such as `energy`.
    stats: Values = field(default_factory=dict)
    # The part of this request's time in which the library was compiling.
    compile_seconds: float = 0.0


class Runner(Protocol):
    # False if the program came out of a cache.
    compiled: bool
    versions: dict[str, str]

    def log_density(self, probe: Probe) -> Densities | None:
        """Evaluate the program, if the backend offers that; None if the probe does not fit."""

    def sample(self, plan: Plan) -> Batch:
        """Warm up, and draw."""

    def resume(self, plan: Plan) -> Batch:
        """Draw more, from where the chains stopped."""


class Port(Runner, Protocol):
    """The runner of a program written by hand, which the harness knows only through it."""

    def parameters(self) -> list[str]:
        """Return the names of what the program samples."""

    def files(self) -> list[str]:
        """Return the user's files that it has imported or included so far."""

    def nearby(self, plan: Plan) -> Values | None:
        """Return its values at points close to a draw; None if it has too many parameters."""


type Notify = Callable[[str], None]
# A module's `RUNNER`: a class, or a function that chooses one. It compiles the program, for this
# plan and those that differ only in numbers.
type Loader[T] = Callable[[Program, Plan, Notify], T]


def imported_files() -> list[str]:
    """Return the files of this process's modules, other than those that were installed."""
    ours = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1], cache_root())
    names = {getattr(module, "__dict__", {}).get("__file__") for module in [*sys.modules.values()]}
    return [
        str(path.absolute())
        for path in (Path(name) for name in names if isinstance(name, str))
        if {"site-packages", "dist-packages"}.isdisjoint(path.parts)
        and not any(map(path.is_relative_to, ours))
        and path.is_file()
    ]


def given(**settings: Any) -> dict[str, Any]:
    """Return the settings that are not None, so that a library's defaults fill the rest."""
    return {name: value for name, value in settings.items() if value is not None}


def stacked(chains: Sequence[Values]) -> dict[str, Array]:
    return {name: np.stack([chain[name] for chain in chains]) for name in chains[0]}


def nuts_batch(values: Values, stats: Values, settings: dict[str, Any]) -> Batch:
    """Gather values, and statistics under ArviZ's names, that have axes (chain, step, ...)."""
    draws = {name: x[:, None] for name, x in values.items()}
    kept: dict[str, Array] = {
        name: x[:, None].astype(kind)
        for name, kind in STATS.items()
        if (x := stats.get(name)) is not None
    }
    diverging = kept.pop("diverging", None)
    # The libraries forget the steps of the draws that thinning drops.
    steps = int(np.sum(kept.get("n_steps", 0))) * settings["thin"]
    return Batch(draws.get(POINT, draws), settings, steps, diverging, stats=kept)


def metric_of(plan: Plan) -> str:
    return "Laplace-whitened" if plan.gaussian else "adapted diagonal metric"
