"""Refuses a config that would grow without bound through aliases or interpolations.

A few lines of either can stand for billions of values. OmegaConf has no limit and no hook for one,
and Hydra calls it before any of our code runs, so two of its functions are wrapped here. Outside
`bounded()` they behave as they always did.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import omegaconf._utils
import omegaconf.base
import yaml
from omegaconf.errors import InterpolationResolutionError

from harness.errors import InputError

MAX_DEPTH = 20
MAX_REPEATED = 10_000
MAX_INTERPOLATIONS = 2_000
# A text or list that is filled in counts once more for each so many characters.
_CHARACTERS = 100
INCLUDES_ITSELF = "A config includes itself, through `defaults` lists."


@dataclass
class _Meter:
    interpolations: int = 0


_meter: ContextVar[_Meter | None] = ContextVar("meter", default=None)


@contextlib.contextmanager
def bounded() -> Iterator[None]:
    token = _meter.set(_Meter())
    try:
        yield
    finally:
        _meter.reset(token)


def _check(root: Any, children: Callable[[Any], Sequence[Any] | None], origin: str) -> None:
    """Measure a graph as the tree that it would be copied into, visiting each part once."""
    # The size and height of each part, or None while it is being measured.
    measures: dict[int, tuple[int, int] | None] = {}
    repeated = 0

    def measure(part: Any, depth: int) -> tuple[int, int]:
        nonlocal repeated
        if (inner := children(part)) is None:
            return 1, 0
        if id(part) in measures:
            if (found := measures[id(part)]) is None:
                raise InputError(f"{origin}: a list or mapping holds itself, through an alias.")
            repeated += found[0]
        elif depth < MAX_DEPTH:
            measures[id(part)] = None
            sizes, heights = zip((1, 0), *(measure(x, depth + 1) for x in inner), strict=True)
            found = measures[id(part)] = sum(sizes), max(heights) + 1
        else:
            found = 1, 1
        if depth + found[1] > MAX_DEPTH:
            raise _too_deep(origin)
        if repeated > MAX_REPEATED:
            raise InputError(f"{origin}: its aliases repeat more than {MAX_REPEATED:,} values.")
        return found

    measure(root, 0)


def _too_deep(origin: str) -> InputError:
    return InputError(f"{origin}: lists and mappings are nested more than {MAX_DEPTH} deep.")


def _items(value: Any) -> Sequence[Any] | None:
    if isinstance(value, Mapping):
        return list(value.values())
    return value if isinstance(value, list | tuple) else None


def _nodes(node: yaml.Node) -> Sequence[Any] | None:
    if isinstance(node, yaml.MappingNode):
        return [part for pair in node.value for part in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else None


def check(config: Any) -> None:
    """Check a config that is already made of Python's dicts and lists."""
    _check(config, _items, "config")


_plain_loader = omegaconf._utils.get_yaml_loader
_plain_resolve = omegaconf.base.Container.resolve_parse_tree


def _loader() -> Any:
    meter = _meter.get()

    class Loader(_plain_loader()):  # type: ignore[misc]
        def get_single_node(self) -> Any:
            try:
                node = super().get_single_node()
            except RecursionError:
                raise _too_deep(self.name) from None
            _check(node, _nodes, self.name)
            # Each job of a sweep reads its files anew, and has the whole allowance.
            if meter and not self.name.startswith("<"):
                meter.interpolations = 0
            return node

    return _plain_loader() if meter is None else Loader


def _resolve(*arguments: Any, **keywords: Any) -> Any:
    if (meter := _meter.get()) is None:
        return _plain_resolve(*arguments, **keywords)
    if meter.interpolations <= MAX_INTERPOLATIONS:
        value = _plain_resolve(*arguments, **keywords)
        meter.interpolations += 1 + len(str(value)) // _CHARACTERS
    if meter.interpolations > MAX_INTERPOLATIONS:
        raise InterpolationResolutionError(
            f"the config's interpolations fill in more than {MAX_INTERPOLATIONS:,} values."
        )
    return value


omegaconf._utils.get_yaml_loader = _loader
omegaconf.base.Container.resolve_parse_tree = _resolve  # type: ignore[method-assign]
