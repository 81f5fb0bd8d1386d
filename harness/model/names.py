"""Keeps names apart."""

from collections.abc import Container


def unused(name: str, taken: Container[str]) -> str:
    """Return the name, or the first of name_2, name_3, ... that is not taken."""
    candidate, count = name, 1
    while candidate in taken:
        count += 1
        candidate = f"{name}_{count}"
    return candidate
