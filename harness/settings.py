"""A run's settings, as every stage sees them. Their defaults are in conf/."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Sampler:
    name: str
    chains: int
    warmup: int | None
    draws: int | None
    thin: int
    target_accept: float | None
    max_depth: int | None


@dataclass(frozen=True)
class Margins:
    mean: float = 0.1
    sd: float = 0.1
    quantile: float = 0.2
    correlation: float = 0.1


@dataclass(frozen=True)
class Check:
    max_draws: int
    max_rhat: float
    min_ess: float
    max_divergent: float
    min_contenders: int
    baseline: bool
    margin: Margins
    waive: tuple[str, ...] = ()


@dataclass(frozen=True)
class Settings:
    backend: Mapping[str, Mapping[str, Any]]
    sampler: Sampler
    check: Check
    seed: int
    cores: int
    time_limit: float | None
    repeats: int
    sensitivity: bool
    loo: bool
    contenders: Mapping[str, Any]
    # The backends that were chosen as `all`, and not by name.
    may_sit_out: tuple[str, ...] = ()
