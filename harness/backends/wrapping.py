"""Breaks the long lines of Python and Stan programs, and never inside a string."""

import re
import textwrap

WIDTH = 100
_STEP = "    "
_STRING = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
# Where to break, the loosest first: after a comma, before an operator, and between strings.
_BREAKS = (r"(?<=,) ", r"(?<= \|) ", r" (?=[+-] )", r" (?=(?:\.?[*/]|@) )", r"(?<=\0) (?=\0)")


def literal(text: str) -> str:
    """Return a Python string, in pieces that are short enough for a line."""
    pieces = [""]
    for character in text:
        pieces += [""] * (len(repr(pieces[-1] + character)) > 60)
        pieces[-1] += character
    return " ".join(repr(x) if '"' in x else f'"{repr(x)[1:-1]}"' for x in pieces)


def _masked(code: str, is_python: bool) -> str:
    """Blank out the strings. In Stan a quotation mark is a transpose."""
    return _STRING.sub(lambda found: "\0" * len(found[0]), code) if is_python else code


def _outermost(masked: str) -> str:
    """Blank out what is inside brackets, too."""
    depth, kept = 0, []
    for character in masked:
        depth -= character in ")]}" and depth > 0
        kept.append("\1" if depth else character)
        depth += character in "([{"
    return "".join(kept)


def _filled(code: str, margin: str, is_python: bool) -> list[str]:
    """Return the lines of code that may be broken anywhere."""
    if len(margin + code) <= WIDTH:
        return [margin + code]
    outer = _outermost(_masked(code, is_python))
    for pattern in _BREAKS:
        if cuts := [found.start() for found in re.finditer(pattern, outer)]:
            rows: list[str] = []
            for start, end in zip([-1, *cuts], [*cuts, len(code)], strict=True):
                piece = code[start + 1 : end]
                if rows and len(f"{margin}{rows[-1]} {piece}") <= WIDTH:
                    rows[-1] += f" {piece}"
                else:
                    rows.append(piece)
            return [line for row in rows for line in _filled(row, margin, is_python)]
    return _opened(code, margin, is_python)


def _opened(code: str, margin: str, is_python: bool) -> list[str]:
    """Give the longest bracket's content lines of its own."""
    groups = re.finditer("\1+(?=[^\1])", _outermost(_masked(code, is_python)))
    if not (group := max(groups, key=lambda found: len(found[0]), default=None)):
        return [margin + code]
    start, end = group.span()
    # Deep nesting would leave no room.
    deeper = margin + _STEP * (len(margin) < WIDTH // 3)
    head = _opened if len(margin) + start > WIDTH else _filled
    return [
        *head(code[:start], margin, is_python),
        *_filled(code[start:end], deeper, is_python),
        *_filled(code[end:], margin, is_python),
    ]


def _broken(line: str, is_python: bool) -> list[str]:
    code, mark = line.lstrip(), "#" if is_python else "//"
    margin = line.removesuffix(code)
    if (at := _masked(code, is_python).find(mark)) >= 0:
        lead, comment = f"{margin}{mark} ", code[at + len(mark) :].strip()
        above = textwrap.wrap(comment, WIDTH, initial_indent=lead, subsequent_indent=lead)
        return above + (wrapped(margin + code[:at].rstrip(), is_python).split("\n") if at else [])
    if code.startswith('"""'):
        return textwrap.wrap(code, WIDTH, initial_indent=margin, subsequent_indent=margin)
    outer = _outermost(_masked(code, is_python))
    if not (found := re.match(r"return |.*? (\+?=|~) ", outer)):
        return _filled(code, margin, is_python)
    head, rest = code[: found.end()], code[found.end() :]
    is_one_term = not any(re.search(pattern, outer[found.end() :]) for pattern in _BREAKS)
    if is_one_term and 0 <= outer.find("\1", found.end()) <= WIDTH - len(margin):
        return _opened(code, margin, is_python)
    lines = _filled(rest, margin + _STEP, is_python)
    if is_python:
        return [f"{margin}{head}(", *lines, f"{margin})"]
    return [*_filled(head.rstrip(), margin, is_python), *lines]


def wrapped(source: str, is_python: bool) -> str:
    lines = source.split("\n")
    return "\n".join("\n".join(_broken(x, is_python)) if len(x) > WIDTH else x for x in lines)
