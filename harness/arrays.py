"""Names for the array types that every stage passes around."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
type Values = Mapping[str, Array]
