"""What a backend says about itself. Every command reads this, so it imports no library."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec

from harness.errors import InputError
from harness.settings import Sampler


class Unsupported(InputError):
    """A backend cannot take this model. The message starts with the backend's name."""


@dataclass(frozen=True)
class Backend:
    # It holds `printer.PRINTER`, `runner.RUNNER` and, if there are `suffixes`, `port.RUNNER`.
    package: str
    # The distributions whose versions a run records.
    libraries: tuple[str, ...] = ()
    # For each module that may be absent, how to install it.
    requires: Mapping[str, str] = field(default_factory=dict)
    # Each option's choices, the default first.
    options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    max_parameters: int | None = None
    # The most coefficients with scales of their own, as in a horseshoe, that it can be relied on to
    # settle. Past that it runs only if it is named.
    max_shrunk: int | None = None

    # Whether it takes the rewritten model: collapsed rows, with the weights and added terms that
    # those need, and recentred groups. If not, it gets the model as it was written.
    accepts_rewrites: bool = False
    # Whether it also samples that model in the coordinates of `Plan.gaussian`.
    accepts_whitening: bool = False
    offers_density: bool = False
    # What `Batch.evaluations` counts.
    counts: str = "gradients"

    # The suffixes of programs written by hand, and the module that marks one among Python files.
    suffixes: tuple[str, ...] = ()
    marker: str | None = None
    # A pattern whose groups find the files that a program includes, if it is not in Python.
    include: bytes | None = None

    # Ranks among the backends: the slowest start first. 0 means that nothing is compiled.
    import_cost: int = 0
    compile_cost: int = 0
    # Whether, with no preconditioner, it compiles again for each batch, and says for how long.
    recompiles: bool = False
    # How many points its worker holds, given the chains at once and each one's unthinned draws.
    held_points: Callable[[Sampler, int, int], int] = lambda sampler, at_once, unthinned: 0
    # Variables for its worker's environment.
    environment: Callable[[], Mapping[str, str]] = dict
    # Whatever else decides its draws, given its options, such as which installation it would use.
    fingerprint: Callable[[Mapping[str, str]], object] = lambda options: None
    colour: str | None = None

    @property
    def defaults(self) -> dict[str, str]:
        return {name: choices[0] for name, choices in self.options.items()}

    def missing(self) -> str | None:
        """Say how to install what it lacks."""
        return next((how for name, how in self.requires.items() if not find_spec(name)), None)
