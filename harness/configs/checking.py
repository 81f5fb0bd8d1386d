"""Checks the settings in a config."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from typing import Any

import yaml

from harness import backends
from harness.errors import InputError
from harness.settings import Check, Margins, Sampler, Settings
from harness.spec.schema import as_mapping, check_keys, choice
from harness.system.cores import available_cores
from harness.system.paths import CONF


@cache
def usual_backends() -> tuple[str, ...]:
    """Return the backends that `all` stands for."""
    defaults = yaml.safe_load((CONF / "backend" / "all.yaml").read_bytes())["defaults"]
    return tuple(name for name in defaults if name != "_self_")


def _options(name: str, given: Any) -> dict[str, str]:
    backend, place = backends.get(name), f"backend.{name}"
    return backend.defaults | {
        key: choice(value, backend.options[key], f"{place}.{key}")
        for key, value in check_keys(given, list(backend.options), place).items()
    }


class Section:
    def __init__(self, given: Any, kind: type, prefix: str) -> None:
        self.prefix = prefix
        keys = [f.name for f in fields(kind) if f.name != "may_sit_out"]
        self.given = check_keys(given, keys, prefix.rstrip(".") or "settings")

    def number(self, key: str, low: float, high: float = math.inf, *, whole: bool = False) -> Any:
        """Return a whole number from low to high, or any number strictly between them."""
        value = self.given.get(key)
        if isinstance(value, int | float) and not isinstance(value, bool):
            if whole and low <= value <= high and float(value).is_integer():
                return int(value)
            if not whole and low < value < high:
                return float(value)
        if whole:
            wanted = f"a whole number from {low:,}" + (
                f" to {high:,}" if high < math.inf else " up"
            )
        else:
            wanted = f"a number above {low}" + (f" and below {high}" if high < math.inf else "")
        raise InputError(f"{self.prefix}{key}: expected {wanted}, found {value!r}.")

    def flag(self, key: str) -> bool:
        if not isinstance(value := self.given.get(key), bool):
            raise InputError(f"{self.prefix}{key}: expected true or false, found {value!r}.")
        return value

    def names(self, key: str) -> tuple[str, ...]:
        value = self.given.get(key, ())
        value = [value] if isinstance(value, str) else value
        if not isinstance(value, list | tuple) or not all(isinstance(x, str) for x in value):
            raise InputError(f"{self.prefix}{key}: expected a list of names, found {value!r}.")
        return tuple(dict.fromkeys(value))

    def optional(self, key: str, low: float, high: float = math.inf, *, whole: bool = False) -> Any:
        return self.number(key, low, high, whole=whole) if key in self.given else None


def read_settings(config: Mapping[str, Any]) -> Settings:
    top = Section(config, Settings, "")
    sampler = Section(config.get("sampler"), Sampler, "sampler.")
    check = Section(config.get("check"), Check, "check.")
    margin = Section(check.given.get("margin"), Margins, "check.margin.")
    chosen = dict(as_mapping(config.get("backend"), "backend"))
    may_sit_out = usual_backends() if chosen.pop("all", False) is not False else ()
    return Settings(
        backend={name: _options(name, given) for name, given in chosen.items()},
        may_sit_out=may_sit_out,
        sampler=Sampler(
            name=choice(sampler.given.get("name"), ("tuned", "stock"), "sampler.name"),
            chains=sampler.number("chains", 1, 256, whole=True),
            warmup=sampler.optional("warmup", 0, 10**7, whole=True),
            draws=sampler.optional("draws", 10, 10**7, whole=True),
            thin=sampler.number("thin", 1, 10**4, whole=True),
            target_accept=sampler.optional("target_accept", 0, 1),
            max_depth=sampler.optional("max_depth", 1, 20, whole=True),
        ),
        check=Check(
            max_draws=check.number("max_draws", 1, whole=True),
            max_rhat=check.number("max_rhat", 1),
            min_ess=check.number("min_ess", 0),
            max_divergent=(
                0.0
                if check.given.get("max_divergent") == 0
                else check.number("max_divergent", 0, 1)
            ),
            min_contenders=check.number("min_contenders", 1, whole=True),
            baseline=check.flag("baseline"),
            margin=Margins(*(margin.number(f.name, 0) for f in fields(Margins))),
            waive=check.names("waive"),
        ),
        seed=top.number("seed", 0, 2**63, whole=True),
        cores=min(top.optional("cores", 1, whole=True) or 2**20, available_cores()),
        time_limit=top.optional("time_limit", 0),
        repeats=top.number("repeats", 1, 1000, whole=True),
        sensitivity=top.flag("sensitivity"),
        loo=top.flag("loo"),
        contenders=as_mapping(config.get("contenders"), "contenders"),
    )
