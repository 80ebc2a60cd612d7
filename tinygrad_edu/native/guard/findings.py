"""This is the record that the walk fills in as it goes."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ...engine import Value
from .libraries import is_really
from .watches import MISSING, Reader, Watch, Writer, gives, has_type
from .write_only import WriteOnly

_ATTRIBUTES_OF_OPS = ("forward", "partials", "selects", "evaluate")


class Owner(NamedTuple):
    """An object, class, module or function, with those of its attributes not yet followed."""

    thing: object
    unread: dict[str, object]


@dataclass(eq=False)
class Findings:
    """These are the things that a walk has found so far. Its dicts go by `id`."""

    budget: int  # how many more items of data may be watched

    # The result.
    watches: list[Watch] = field(default_factory=list)
    unknown: list[object] = field(default_factory=list)  # not understood, or too large to compare
    write_only: list[Watch] = field(default_factory=list)  # the places that hold a `WriteOnly`
    generators: list[object] = field(default_factory=list)  # random ones, and what makes them
    values: list[Value] = field(default_factory=list)

    # The walk's progress.
    pending: list[object] = field(default_factory=list)
    visited: dict[int, object] = field(default_factory=dict)
    owners: dict[int, Owner] = field(default_factory=dict)
    library_owners: dict[int, Owner] = field(default_factory=dict)  # a user may add attributes
    function_count: int = 0

    # The names in the code. We cannot tell which object `a.k` will mean, so we follow every `k`.
    attributes: set[str] = field(default_factory=set)  # in the user's code
    passed_attributes: set[str] = field(default_factory=set)  # see `CodeNames`
    our_attributes: set[str] = field(default_factory=lambda: {*_ATTRIBUTES_OF_OPS, "__wrapped__"})
    texts: set[str] = field(default_factory=set)  # with `getattr`, any string may be a name

    # What the code may do.
    can_change_things: bool = False
    uses_reflection: bool = False  # it may read an attribute that it does not name, as by `vars`
    gathers_weights: bool = False  # as `Module.parameters` does, from all of a model's attributes
    constructed: set[type] = field(default_factory=set)  # the classes that it may call
    constructs_any_class: bool = False  # as `type(self)()` does

    def follow(
        self,
        read: Reader,
        holder: object,
        key: object,
        write: Writer | None = None,
        *,
        only_before_dot: bool = False,
    ) -> None:
        """Watch a variable, an attribute or an item, and go on to what it holds.

        `only_before_dot` says that the code uses the place as `np` in `np.exp`, and in no other
        way. A module there does not count as visited, since nothing else gets hold of it.
        """
        place = Watch(read, holder, key, None, write)
        held = place.now()
        if type(held) is WriteOnly:  # a count may change, as long as it stays a count
            self.write_only.append(place)
            self.watches.append(Watch(has_type, place, type(held.hidden)))
        elif held is MISSING:
            self.watches.append(Watch(gives, place.now, MISSING))
        else:
            self.watches.append(Watch(read, holder, key, held, write))
            if only_before_dot and is_really(held, types.ModuleType):
                self.add_owner(held)
            else:
                self.pending.append(held)

    def add_owner(self, thing: object) -> None:
        """Note a module or a function, whose attributes are followed once some code names them."""
        if id(thing) not in self.owners:
            self.owners[id(thing)] = Owner(thing, dict(vars(thing)))

    def watch_result(self, function: Callable[..., object], *arguments: object) -> None:
        """Watch that `function(*arguments)` goes on giving what it gives now."""
        call = functools.partial(function, *arguments)
        self.watches.append(Watch(gives, call, call()))

    def readable_attributes(self) -> set[str]:
        """Return the names of the attributes that the user's code may read."""
        if self.uses_reflection:
            return self.attributes | self.texts
        return self.attributes

    def may_read(self, name: str) -> bool:
        """Say whether the user's code, as far as it is understood, may read such an attribute."""
        return name in self.attributes or (self.uses_reflection and name in self.texts)
