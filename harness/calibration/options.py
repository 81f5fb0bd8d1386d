"""The settings under `calibrate`. Their defaults are in conf/."""

from dataclasses import dataclass
from typing import Any, Self

from harness.configs.checking import Section
from harness.configs.loading import plain
from harness.system.paths import CONF


def defaults() -> dict[str, Any]:
    usual = plain(CONF / "config.yaml", ())["calibrate"]
    return {key: value for key, value in usual.items() if key != "part"}


@dataclass(frozen=True)
class Options:
    simulations: int
    false_alarm: float
    max_lost: float

    @classmethod
    def of(cls, given: Any) -> Self:
        section = Section(given, cls, "calibrate.")
        is_strict = section.given.get("max_lost") == 0
        return cls(
            section.number("simulations", 20, 100_000, whole=True),
            section.number("false_alarm", 1e-7, 0.5),
            0.0 if is_strict else section.number("max_lost", 0, 1),
        )
