"""A watch compares one place, such as a variable, with how it was."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Collection
from typing import NamedTuple

MISSING = object()  # what a watch finds in a place that has been deleted, or was never assigned

Reader = Callable[..., object]  # read(holder, key), as `getattr` or `operator.getitem`
Writer = Callable[..., None]  # write(holder, key, new), as `setattr` or `operator.setitem`


class Watch(NamedTuple):
    """A watch holds while `read(holder, key) is expected`.

    `Watch(getattr, settings, "k", 2, setattr)` holds while `settings.k is 2`. Only a watch on a
    variable, an attribute or an item has a `write`.
    """

    read: Reader
    holder: object
    key: object
    expected: object = True
    write: Writer | None = None

    def now(self) -> object:
        """Return what `read` finds at this moment."""
        try:
            return self.read(self.holder, self.key)
        except (LookupError, AttributeError, ValueError):  # an empty closure cell gives the last
            return MISSING

    def assign(self, new: object) -> None:
        """Put something else in the watched place, if that is still there."""
        assert self.write is not None
        with contextlib.suppress(IndexError):
            self.write(self.holder, self.key, new)


# Where `is` alone cannot tell, one of these serves as `read`, and the watch expects True.
# `Watch(has_length, row, 3)` holds while `len(row) == 3`.


def has_items(container: Collection[object], items: tuple[object, ...]) -> bool:
    """Say whether it holds these very objects. With `==`, a Value would pass for its number."""
    return len(container) == len(items) and all(map(operator.is_, container, items))


def has_keys(namespace: dict[str, object], names: tuple[str, ...]) -> bool:
    """Say whether it has just these names, so that no attribute has been added or deleted."""
    return tuple(namespace) == names


def has_length(container: Collection[object], length: int) -> bool:
    """Say whether it has this length."""
    return len(container) == length


def has_type(place: Watch, kind: type) -> bool:
    """Say whether another watch's place holds something of this very type."""
    return type(place.now()) is kind


def gives(function: Callable[[], object], result: object) -> bool:
    """Say whether calling the function gives an equal result."""
    return function() == result
