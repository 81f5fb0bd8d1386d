"""A Design as JSON. Each record, and each value that JSON lacks, is an object with a `type`."""

from __future__ import annotations

import dataclasses
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from harness.data.table import Coding
from harness.model.distributions import Domain
from harness.spec.design import Design, Entry, Identity
from harness.spec.recipes import Codes, Column, Matrix, Numbers
from harness.spec.syntax import Node
from harness.spec.vocabulary import Vocabulary

PATH = "model/design.json"
_RECORDS = (Design, Entry, Identity, Vocabulary, Coding, Column, Matrix, Numbers, Codes, Domain)


def _plain(value: Any) -> Any:
    if isinstance(value, Node):
        parts = {key: x for key in ("children", "keywords") if (x := getattr(value, key))}
        return _typed("Node", kind=value.kind, value=value.value, text=value.text, **parts)
    if isinstance(value, Domain):
        return _typed("Domain", **value._asdict())
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return _typed(type(value).__name__, **fields)
    if isinstance(value, np.ndarray | np.generic):
        dtype = "str" if value.dtype.kind in "OU" else value.dtype.name
        return _typed("array", values=value.ravel().tolist(), shape=value.shape, dtype=dtype)
    if isinstance(value, Mapping):
        return {"type": "mapping", "items": [[key, _plain(x)] for key, x in value.items()]}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return _typed("float", text=str(value))
    return value


def _typed(name: str, /, **fields: Any) -> dict[str, Any]:
    return {"type": name} | {key: _plain(value) for key, value in fields.items()}


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _node(kind: Any, value: str, text: str, **parts: Any) -> Node:
    return Node(kind, value, "the model", text, 0, len(text), **parts)


_MAKERS: dict[str, Any] = {
    **{record.__name__: record for record in _RECORDS},
    "Node": _node,
    "array": lambda values, shape, dtype: np.array(values, dtype).reshape(shape),
    "mapping": lambda items: dict(items),
    "float": lambda text: float(text),
}


def _restored(fields: dict[str, Any]) -> Any:
    return _MAKERS[fields.pop("type")](**{key: _tuples(x) for key, x in fields.items()})


def dumps(design: Design) -> bytes:
    return json.dumps(_plain(design), allow_nan=False).encode()


def loads(content: bytes) -> Design:
    """Raises ValueError, KeyError or TypeError if the content is damaged."""
    design = json.loads(content, object_hook=_restored)
    if not isinstance(design, Design):
        raise TypeError("it holds no design")
    return design
