"""The one parser, for expressions, distributions and formulas."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from harness.errors import InputError

MAX_DEPTH = 50
MAX_LENGTH = 50_000
# In a formula, the name for all the other columns.
DOT = "."

_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)
      | (?P<name>[^\W\d][\w.]*|`[^`]+`|\.(?![\w.]))
      | (?P<text>"[^"]*"|'[^']*')
      | (?P<symbol>\*\*|%in%|%\*%|[<>=!]=|\|\||[-+*/^<>=~|&:!@,()\[\]])
      | (?P<end>\Z)
      | (?P<stray>.)
    )""",
    re.VERBOSE | re.DOTALL,
)
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BINDING = {
    "~": 1, "|": 2, "||": 2, "&": 3, **dict.fromkeys(COMPARISONS, 5),
    "+": 6, "-": 6, "*": 7, "/": 7, "%in%": 8, "@": 8, ":": 9, "**": 10, "^": 10,
}  # fmt: skip
_SYNONYMS = {"and": "&", "or": "|", "not": "!", "%*%": "@"}


@dataclass(frozen=True, eq=False)
class Node:
    """A piece of syntax that knows where it was written.

    A `sum` holds its terms, with a subtracted one wrapped in the unary operator `-`.
    """

    kind: Literal["number", "text", "name", "operator", "sum", "call", "index", "list", "blank"]
    value: str
    place: str
    source: str
    start: int
    end: int
    children: tuple[Node, ...] = ()
    keywords: dict[str, Node] = field(default_factory=dict)
    depth: int = 1

    @property
    def text(self) -> str:
        return self.value if self.kind == "name" else self.source[self.start : self.end]

    @property
    def written(self) -> str:
        """Text that parses to this node again."""
        return (
            f"`{self.value}`"
            if self.kind == "name" and not self.value.isidentifier()
            else self.text
        )

    def is_call(self, *names: str) -> bool:
        return self.kind == "call" and self.value in names

    def is_binary(self, *symbols: str) -> bool:
        return self.kind == "operator" and self.value in symbols and len(self.children) == 2

    def is_unary(self, symbol: str) -> bool:
        return self.kind == "operator" and self.value == symbol and len(self.children) == 1

    def names(self) -> Iterator[Node]:
        if self.kind == "name":
            yield self
        for child in (*self.children, *self.keywords.values()):
            yield from child.names()

    def free_names(self) -> Iterator[Node]:
        """Yield the names that could be parameters. Those in mean() and sd() may be columns."""
        if self.kind == "name":
            yield self
        for child in (
            () if self.is_call("mean", "sd") else (*self.children, *self.keywords.values())
        ):
            yield from child.free_names()

    @property
    def literal(self) -> str:
        """The label that a word, a quoted text or a signed number stands for."""
        return self.value if self.kind == "text" else self.text

    def error(self, problem: str) -> InputError:
        return _pointing(self.place, self.source, self.start, self.end, problem)


def _pointing(place: str, source: str, start: int, end: int, problem: str) -> InputError:
    left = max(0, start - 60)
    shown = re.sub(r"\s", " ", source[left : left + 140])
    carets = "^" * max(1, min(end, left + 140) - start)
    return InputError(f"{place}: {problem}\n    {shown}\n    {' ' * (start - left)}{carets}")


class _Parser:
    def __init__(self, source: str, place: str) -> None:
        self.source, self.place, self.position, self.nesting = source, place, 0, 0
        self.tokens: list[tuple[str, str, int, int]] = []
        for found in _TOKEN.finditer(source):
            kind = str(found.lastgroup)
            word = found[kind]
            if word in _SYNONYMS:
                self.tokens.append(("symbol", _SYNONYMS[word], *found.span(kind)))
            else:
                self.tokens.append((kind, word, *found.span(kind)))

    def fail(self, problem: str) -> InputError:
        _, _, start, end = self.tokens[self.position]
        return _pointing(self.place, self.source, start, end, problem)

    def unexpected(self, wanted: str) -> InputError:
        kind, word, _, _ = self.tokens[self.position]
        hint = " Put a name with spaces or signs in `backticks`." if kind != "end" else ""
        return self.fail(f"expected {wanted}, found {repr(word) if word else 'the end'}.{hint}")

    def symbol(self, ahead: int = 0) -> str:
        kind, word, _, _ = self.tokens[min(self.position + ahead, len(self.tokens) - 1)]
        return word if kind == "symbol" else ""

    def accept(self, symbol: str) -> bool:
        found = self.symbol() == symbol
        self.position += found
        return found

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            raise self.unexpected(repr(symbol))

    def node(self, kind: str, value: str, start: int, *children: Node, **named: Node) -> Node:
        depth = 1 + max((child.depth for child in (*children, *named.values())), default=0)
        self.limit(depth)
        end = self.tokens[self.position - 1][3]
        return Node(kind, value, self.place, self.source, start, end, children, named, depth)  # type: ignore[arg-type]

    def limit(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self.fail(f"the expression is nested more than {MAX_DEPTH} deep.")

    def expression(self, floor: int = 0) -> Node:
        self.nesting += 1
        self.limit(self.nesting)
        start = self.tokens[self.position][2]
        left = self.operand()
        while (binding := _BINDING.get(symbol := self.symbol(), 0)) > floor:
            if symbol in "+-":
                terms = [left]
                while self.symbol() in ("+", "-"):
                    _, sign, at, _ = self.tokens[self.position]
                    self.position += 1
                    term = self.expression(binding)
                    terms.append(term if sign == "+" else self.node("operator", "-", at, term))
                left = self.node("sum", "+", start, *terms)
                continue
            self.position += 1
            is_power = symbol in ("**", "^")
            right = self.expression(binding - is_power)
            if symbol in COMPARISONS and self.symbol() in COMPARISONS:
                raise self.fail("comparisons cannot be chained. Join two with '&'.")
            left = self.node("operator", "**" if is_power else symbol, start, left, right)
        self.nesting -= 1
        return left

    def operand(self) -> Node:
        kind, word, start, _ = self.tokens[self.position]
        if self.accept("+"):
            return self.expression(9)
        if self.accept("-") or self.accept("!"):
            return self.node("operator", word, start, self.expression(9 if word == "-" else 4))
        if self.accept("("):
            result = self.expression()
            self.expect(")")
        elif self.accept("["):
            result = self.arguments("list", "", start, "]")
        elif kind in ("number", "name", "text"):
            self.position += 1
            if kind == "name" and self.accept("("):
                result = self.arguments("list" if word == "c" else "call", word, start, ")")
            else:
                result = self.node(kind, word[1:-1] if word[0] in "`'\"" else word, start)
        else:
            raise self.unexpected("a name, a number or '('")
        while self.accept("["):
            indexes = [self.index(",")]
            if self.accept(","):
                indexes.append(self.index("]"))
            self.expect("]")
            result = self.node("index", "", start, result, *indexes)
        return result

    def index(self, closer: str) -> Node:
        """A blank stands for all of a matrix's rows or columns."""
        if self.symbol() == closer:
            return self.node("blank", "", self.tokens[self.position][2])
        return self.expression()

    def arguments(self, kind: str, name: str, start: int, closer: str) -> Node:
        positional: list[Node] = []
        named: dict[str, Node] = {}
        while not self.accept(closer):
            if (positional or named) and not self.accept(","):
                raise self.unexpected(f"',' or {closer!r}")
            token_kind, word, _, _ = self.tokens[self.position]
            if token_kind == "name" and self.symbol(1) == "=":
                if word in named:
                    raise self.fail(f"{word!r} is given twice.")
                self.position += 2
                named[word] = self.expression()
            elif named:
                raise self.fail("an argument by position cannot follow one by name.")
            else:
                positional.append(self.expression())
        node = self.node(kind, name, start, *positional)
        node.keywords.update(named)
        return node


def parse(source: str, place: str) -> Node:
    if len(source) > MAX_LENGTH:
        raise InputError(f"{place}: the expression is longer than {MAX_LENGTH:,} characters.")
    parser = _Parser(source, place)
    result = parser.expression()
    if parser.tokens[parser.position][0] != "end":
        raise parser.unexpected("an operator or the end")
    return result


def bind(
    node: Node, required: list[str], optional: list[str], by_name: list[str]
) -> dict[str, Node]:
    """Match a call's arguments to their names. Those in `by_name` cannot go by position."""
    order = [*required, *optional]
    usage = f"{node.value}({', '.join(order)})"
    if len(node.children) > len(order):
        raise node.children[len(order)].error(f"too many arguments for {usage}.")
    bound = dict(zip(order, node.children, strict=False))
    for name, value in node.keywords.items():
        if name not in order and name not in by_name:
            extra = f", and {', '.join(f'{key}=' for key in by_name)}" if by_name else ""
            raise value.error(f"unknown argument {name!r}. It takes {usage}{extra}.")
        if name in bound:
            raise value.error(f"{name!r} is given twice.")
        bound[name] = value
    for name in required:
        if name not in bound:
            raise node.error(f"{usage} needs its argument {name!r}.")
    return bound


def slug(text: str) -> str:
    """Return a name for the text that Hydra's override grammar and every backend accept."""
    words = {":": "__", "==": "_", ">=": "_ge_", "<=": "_le_", "!=": "_ne_", ">": "_gt_",
             "<": "_lt_", "/": "_over_", "*": "_times_"}  # fmt: skip
    text = re.sub(r"\s*(\*\*|\^)\s*", "_pow_", text)
    text = re.sub(r"\s*(:|[=<>!]=|[<>/*])\s*", lambda found: words[found[1]], text)
    name = re.sub(r"[^A-Za-z0-9_]+", "_", re.sub(r"[)\]]+(?=_)", "", text)).strip("_")[:80]
    return name if name[:1].isalpha() else f"x{name}"
