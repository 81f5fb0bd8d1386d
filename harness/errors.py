"""The errors that reach a user as a message, with no traceback."""

import difflib
from collections.abc import Iterable, Sequence


class HarnessError(Exception):
    """Something went wrong, and the message says what."""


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
