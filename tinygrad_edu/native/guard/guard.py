"""A Guard remembers all that a function can read besides its argument, and notices any change."""

from __future__ import annotations

import contextlib
import copy
import functools
import pickle
import zlib
from collections.abc import Callable, Iterable

from .data import NUMBERS
from .draws import SHARED_GENERATORS, state_of
from .quick_check import quick_check
from .walk import walk
from .watches import Watch, gives

SMALL_BUDGET = 2000  # comparing this many items takes as long as tracing the smallest function


class Guard:
    """This watches what some functions may read, as it is when the guard is made.

    `is_complete` says that all of it is understood, and small enough to compare. With
    `guard = Guard(lambda x: x * settings["k"])`, `guard.holds()` is true until that item changes.
    """

    def __init__(self, *functions: object, budget: int = SMALL_BUDGET) -> None:
        self.functions = functions
        self.found = walk(functions, budget)
        self.watches = self.found.watches
        self.is_complete = not self.found.unknown

        # Until a trace has shown otherwise, code that has a generator in reach may draw from it.
        self._may_make_generator = any(map(callable, self.found.generators))
        self._watches_on_shared_generators = [
            Watch(gives, functools.partial(state_of, generator), state_of(generator))
            for generator in self.found.generators
            if generator in SHARED_GENERATORS
        ]

    # These two are properties that give a function. A method would add a call to each check.

    @functools.cached_property
    def holds(self) -> Callable[[], bool]:
        """`holds()` says whether everything is known to be as it was."""
        if not self.is_complete or self._may_make_generator:
            return lambda: False
        return quick_check([*self.watches, *self._watches_on_shared_generators])

    @functools.cached_property
    def watches_hold(self) -> Callable[[], bool]:
        """`watches_hold()` says whether the part that is understood is as it was."""
        return quick_check(self.watches)

    @property
    def is_pure(self) -> bool:
        """Whether the functions reach only numbers and pure functions, and so change nothing."""
        found = self.found
        if found.can_change_things or found.uses_reflection or found.values or found.generators:
            return False
        return self.is_complete

    def changes(self) -> list[Watch]:
        """Return the watches that no longer hold."""
        return [watch for watch in self.watches if watch.now() is not watch.expected]

    def changed_places(self) -> list[Watch]:
        """Return the variables, attributes and items that hold something new, or a changed list.

        After `self.calls += 1` and `self.log.append(x)`, those are `self.calls` and `self.log`.
        """
        changes = self.changes()
        changed_containers = {id(watch.holder) for watch in changes if watch.write is None}
        places = [watch for watch in changes if watch.write]
        for watch in self.watches:
            if watch.write and id(watch.expected) in changed_containers:
                places.append(watch)
        # The place that holds a changed container stands for all the items in it.
        return [place for place in places if id(place.holder) not in changed_containers]

    def with_new_numbers(self) -> Guard | None:
        """Return an up-to-date guard, if only numbers have changed. Those need no new walk."""
        if self.watches_hold():
            return self
        watches = []
        for watch in self.watches:
            now = watch.now()
            if now is watch.expected:
                watches.append(watch)
            elif watch.write and type(now) in NUMBERS:
                watches.append(watch._replace(expected=now))
            else:
                return None
        return self._with_watches(watches)

    def for_trace(self, op_guard: Guard, more: Iterable[Watch]) -> Guard:
        """Return the guard for a trace that drew no random numbers. It watches the ops too."""
        watches = [*self.watches, *op_guard.watches, *more]
        one_for_each_place = {_place_of(watch): watch for watch in watches}
        guard = self._with_watches(list(one_for_each_place.values()))
        guard.is_complete = self.is_complete and op_guard.is_complete
        guard._may_make_generator = False
        guard._watches_on_shared_generators = []
        return guard

    def checksums(self) -> list[int]:
        """Return a checksum of each unknown object, as far as pickle can see into it."""
        return [_checksum(thing) for thing in self.found.unknown if not callable(thing)]

    def _with_watches(self, watches: list[Watch]) -> Guard:
        """Return a copy. The original still guards the older code, which stays if tracing fails."""
        other = copy.copy(self)
        other.watches = watches
        for cached in ("holds", "watches_hold"):
            vars(other).pop(cached, None)
        return other


def _place_of(watch: Watch) -> tuple[object, ...]:
    """Return something that is equal for two watches on the same place."""
    key = watch.key if type(watch.key) in (str, int) else id(watch.key)
    return watch.read, id(watch.holder), key


def _checksum(thing: object) -> int:
    file = _ChecksumFile()
    with contextlib.suppress(Exception):  # the part before what cannot be pickled still counts
        pickle.dump(thing, file, protocol=5)
    return file.checksum


class _ChecksumFile:
    """This keeps only a checksum of what is written to it, so that large data is not copied."""

    checksum = 0

    def write(self, data: bytes | pickle.PickleBuffer) -> None:
        raw = data.raw() if isinstance(data, pickle.PickleBuffer) else data
        self.checksum = zlib.crc32(raw, self.checksum)
