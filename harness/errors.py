"""The errors that reach a user as a message, with no traceback."""

import difflib
import sys
import traceback
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any


class HarnessError(Exception):
    """Something went wrong, and the message says what."""

    # The Run, with whatever draws it has, if a fit got that far.
    run: Any = None


class InputError(HarnessError):
    """The config or the data cannot be used as given."""


class BackendError(HarnessError):
    """A backend could not compile or run its program."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return a sentence that names the closest known name, or else lists the choices."""
    choices = {choice.casefold(): choice for choice in known}
    close = difflib.get_close_matches(name.casefold(), choices, n=1)
    if close:
        return f" Did you mean {choices[close[0]]!r}?"
    return f" The choices are {listed(list(choices.values()), 20)}." if choices else ""


def listed(items: Sequence[object], most: int = 5) -> str:
    """Return the first few items as English text."""
    shown = [str(item) for item in items[:most]]
    if len(items) > most:
        shown.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def explain(error: BaseException) -> str:
    """Return an error in one line, with its place if that is in the user's own code."""
    if isinstance(error, HarnessError):
        return str(error)
    libraries = (sys.prefix, sys.base_prefix, str(Path(__file__).parent))
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if not f.filename.startswith(libraries) and Path(f.filename).is_file()]
    where = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {str(error).strip()[:1500]}{where}"
