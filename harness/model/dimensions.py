"""Named dimensions, and those whose sizes follow from another's."""

from collections.abc import Callable, Mapping

type Dims = tuple[str, ...]

# No name from a config holds this.
_MARK = "\0"
_DERIVED: dict[str, Callable[[int], int]] = {
    "less_one": lambda size: size - 1,
    "plus_one": lambda size: size + 1,
    "pairs": lambda size: size * (size - 1) // 2,
}


def along(*dims: str | None) -> Dims:
    return tuple(filter(None, dims))


def _derived(dim: str, kind: str, undone: str) -> str:
    base, _, last = dim.rpartition(_MARK)
    return base if base and last == undone else f"{dim}{_MARK}{kind}"


def less_one(dim: str) -> str:
    return _derived(dim, "less_one", "plus_one")


def plus_one(dim: str) -> str:
    return _derived(dim, "plus_one", "less_one")


def pairs(dim: str) -> str:
    return _derived(dim, "pairs", "")


def base_of(dim: str) -> str:
    """Return the dimension that another follows from, or else itself."""
    return dim.partition(_MARK)[0]


def size_of(sizes: Mapping[str, int], *dims: str | None) -> int:
    """Return the number of elements along these dimensions."""
    size = 1
    for dim in filter(None, dims):
        size *= _size(sizes, dim)
    return size


def _size(sizes: Mapping[str, int], dim: str) -> int:
    if dim in sizes:
        return sizes[dim]
    base, _, kind = dim.rpartition(_MARK)
    return _DERIVED[kind](_size(sizes, base)) if base else sizes[dim]


class Shaped:
    dims: Dims

    @property
    def dim(self) -> str | None:
        """The first dimension; None for a scalar."""
        return self.dims[0] if self.dims else None
