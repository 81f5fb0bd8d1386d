"""Reads the blocks and declarations of a Stan program, which stanli does not report."""

import re

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"[^"]*"', re.DOTALL)


def bare(source: str) -> str:
    """Return a program without its comments, and with its strings emptied."""
    return _COMMENT_OR_STRING.sub(lambda x: '""' if x[0][0] == '"' else " ", source)


def only(blocks: dict[str, str], *titles: str) -> str:
    return "".join(f"{title} {{{blocks.get(title, '')}}}\n" for title in titles)


def blocks_of(code: str) -> dict[str, str]:
    """Return the body of each block of a valid program, given without comments or strings."""
    blocks, depth, start, title = {}, 0, 0, ""
    for brace in re.finditer("[{}]", code):
        if brace[0] == "{" and depth == 0:
            title, start = " ".join(code[start : brace.start()].split()), brace.end()
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            blocks[title], start = code[start : brace.start()], brace.end()
    return blocks


def declared_in(block: str) -> list[str]:
    """Return the names in a block that holds only declarations."""
    count = 1
    while count:
        block, count = re.subn(r"\([^()]*\)|\[[^\[\]]*\]", " ", block)
    return re.findall(r"(\w+)\s*[,;]", re.sub("<[^;]*>", " ", block))
