"""A run's programs, highlighted."""

from collections.abc import Iterator
from dataclasses import dataclass

from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_for_filename
from pygments.lexers.special import TextLexer
from pygments.util import ClassNotFound

from harness.records.run import RunRecord

# Pygments takes about a second for this many characters, which a port with its data may pass.
_MAX_HIGHLIGHTED = 200_000
_FORMATTER = HtmlFormatter(nowrap=True, style="xcode")
STYLE = Markup("\n".join(_FORMATTER.get_token_style_defs(".source")))  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class Listing:
    title: str
    path: str
    html: Markup


def _listing(run: RunRecord, title: str, path: str) -> Listing:
    source = run.files[path].decode(errors="replace")
    try:
        lexer = get_lexer_for_filename(path, source)
    except ClassNotFound:
        lexer = TextLexer()
    lexer = lexer if len(source) <= _MAX_HIGHLIGHTED else TextLexer()
    return Listing(title, path, Markup(highlight(source, lexer, _FORMATTER)))


def first(run: RunRecord) -> Iterator[Listing]:
    """Yield each contender's plain program or, if the run has none, the one that it ran."""
    for name, item in run.result["backends"].items():
        if path := item.get("plain_program") or item["program"]:
            yield _listing(run, name, path)


def tuned(run: RunRecord) -> Iterator[Listing]:
    """Yield the programs that ran, if they are others."""
    for name, item in run.result["backends"].items():
        if (path := item["program"]) and item.get("plain_program") not in (None, path):
            yield _listing(run, name, path)
        if path and (whitened := path.replace(".", "_whitened.")) in run.files:
            yield _listing(run, f"{name}, in whitened coordinates", whitened)
