"""Turns Hydra's errors into a message with the corrected command."""

import re
import shlex
from pathlib import Path
from typing import Any

import yaml

from harness.configs.limits import INCLUDES_ITSELF
from harness.errors import suggestion
from harness.system.paths import CONF

# Users add their own keys under these, and Hydra wants a + for that.
_OPEN = ("model.", "contenders.", "hydra.")


def _command(argv: list[str], old: str, new: str) -> str:
    program = ["python", argv[0]] if argv[0].endswith(".py") else [Path(argv[0]).name]
    return (
        f"Try:\n    {shlex.join([*program, *(new if word == old else word for word in argv[1:])])}"
    )


def _keys(config: Any, prefix: str = "") -> list[str]:
    if not isinstance(config, dict) or not config:
        return [prefix.rstrip(".")]
    return [key for name, value in config.items() for key in _keys(value, f"{prefix}{name}.")]


def _unparsable(words: list[str]) -> str | None:
    from hydra.core.override_parser.overrides_parser import OverridesParser

    for word in words:
        try:
            OverridesParser.create().parse_overrides([word])
        except Exception:  # The parser has several kinds of error.
            return word
    return None


def _quoted(word: str) -> str:
    key, _, value = word.partition("=")
    escaped = value.replace('"', '\\"')
    return f'{key}="{escaped}"'


def explain(error: Exception, argv: list[str]) -> str:
    text, words = (
        str(error).strip(),
        [word for word in argv[1:] if "=" in word and not word.startswith("-")],
    )
    if word := _unparsable(words):
        key = word.partition("=")[0]
        if not re.fullmatch(r"[+~]*[\w./@-]+", key):
            return (
                f"Hydra cannot read the key {key!r}. Use the name that is printed with the model,"
                " such as black__pirat."
            )
        return (
            f"Hydra needs quotes around the value of {key}. {_command(argv, word, _quoted(word))}"
        )
    if found := re.search(r"Could not override '([^']+)'", text):
        key = found[1]
        word = next((w for w in words if w.startswith(f"{key}=")), key)
        if key.startswith(_OPEN):
            return (
                f"{key} is not in the config. Check its spelling; to add it, put + before it."
                f" {_command(argv, word, f'+{word}')}"
            )
        known = _keys(yaml.safe_load((CONF / "config.yaml").read_bytes()))
        known += _keys(yaml.safe_load((CONF / "sampler" / "tuned.yaml").read_bytes()), "sampler.")
        return (
            "There is no setting"
            f" {key!r}.{suggestion(key, [*known, 'model', 'backend', 'sampler'])}"
        )
    if found := re.search(r"Ambiguous value for argument '(.+)'", text):
        word = found[1]
        key, _, value = word.partition("=")
        mended = f"{key}=[{value}]" if key == "backend" else _quoted(word)
        return (
            f"{word} has several values. To sweep over them, add -m. For one run:"
            f" {_command(argv, word, mended)}"
        )
    if found := re.search(r"already at '([^']+)'|Multiple values for (\w+)", text):
        key = found[1] or found[2]
        word = next((w for w in words if w.startswith(f"+{key}=")), key)
        return f"{key} is already in the config, so it takes no +. {_command(argv, word, word[1:])}"
    if found := re.search(
        r"Could not find '(\w+)/(.+)'\s+Available options in '\w+':((?:\s+\t\S+)+)", text
    ):
        return f"There is no {found[1]} named {found[2]!r}.{suggestion(found[2], found[3].split())}"
    if isinstance(error, RecursionError):
        return INCLUDES_ITSELF
    if isinstance(error, OSError):
        return f"{error.filename or 'The output folder'} cannot be used: {error.strerror or text}"
    return text.partition("Config search path")[0].strip()
