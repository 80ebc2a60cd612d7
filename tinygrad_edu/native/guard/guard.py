"""All that a function can read besides its argument, and so all that its trace has frozen."""

from __future__ import annotations

import contextlib
import copy
import functools
import operator
import pickle
import types
import zlib
from collections.abc import Callable, Iterable

from ...engine import Value
from ...ops import Op
from .draws import SHARED_GENERATORS, state_of
from .walk import NUMBERS, Walk, namespace
from .watches import Watch, all_hold, gives

SMALL_BUDGET = 2000  # comparing this many items takes as long as tracing the smallest function
_OPERATORS = {"div": "truediv", "power": "pow"}  # the ops that Python's operators name otherwise


class Guard:
    """A snapshot of what some functions may read.

    `is_complete` says that all of it is understood, and small enough to compare.
    `is_sealed` says that they reach only numbers and pure functions, and so can change nothing.
    """

    def __init__(self, *functions: object, budget: int = SMALL_BUDGET) -> None:
        self.functions = functions
        self.walk = walk = Walk(functions, budget)
        self.watches = walk.watches
        self.is_complete = not walk.unknown
        is_open = walk.can_change_things or walk.is_reflective or walk.values or walk.generators
        self.is_sealed = self.is_complete and not is_open

        # Until a trace has shown otherwise, code that has a generator in reach may draw from it.
        self._may_seed = any(map(callable, walk.generators))
        self._shared_states = [
            Watch(gives, functools.partial(state_of, generator), state_of(generator))
            for generator in walk.generators
            if generator in SHARED_GENERATORS
        ]

    @functools.cached_property
    def holds(self) -> Callable[[], bool]:
        """Call this to learn whether everything is known to be as it was."""
        if not self.is_complete or self._may_seed:
            return lambda: False
        return all_hold([*self.watches, *self._shared_states])

    @functools.cached_property
    def watches_hold(self) -> Callable[[], bool]:
        """Call this to learn the same of the part that is understood."""
        return all_hold(self.watches)

    def changes(self) -> list[Watch]:
        """The watches that no longer hold."""
        return [watch for watch in self.watches if watch.now() is not watch.expected]

    def changed_places(self) -> list[Watch]:
        """The variables, attributes and items that hold something new, or a changed container."""
        changes = self.changes()
        containers = {id(watch.holder) for watch in changes if watch.write is None}
        places = [watch for watch in changes if watch.write]
        places += [w for w in self.watches if w.write and id(w.expected) in containers]
        return [place for place in places if id(place.holder) not in containers]

    def with_new_numbers(self) -> Guard | None:
        """An up-to-date snapshot, if numbers are all that changed: they lead to nothing new."""
        if self.watches_hold():
            return self
        updated = []
        for watch in self.watches:
            now = watch.now()
            if now is not watch.expected and not (watch.write and type(now) in NUMBERS):
                return None
            updated.append(watch if now is watch.expected else watch._replace(expected=now))
        return self._with_watches(updated)

    def with_ops(self, ops: Iterable[Op], rules: Guard) -> Guard:
        """The snapshot for a trace that drew nothing, and used ops that can read `rules`."""
        methods, watches = vars(Value), [*self.watches, *rules.watches]
        for op in ops:  # `a * b` has come here by a method, which a user may yet replace
            name = _OPERATORS.get(op.name, op.name)
            for method in methods.keys() & {name, f"__{name}__", f"__r{name}__"}:
                watches.append(Watch(operator.getitem, namespace(Value), method, methods[method]))
        wider = self._with_watches(list({_identity(watch): watch for watch in watches}.values()))
        wider.is_complete &= rules.is_complete
        wider._may_seed, wider._shared_states = False, []
        return wider

    def checksums(self) -> list[int]:
        """A checksum of each thing that is not watched, as far as pickle can see into it."""
        return [_checksum(thing) for thing in self.walk.unknown if not callable(thing)]

    def _with_watches(self, watches: list[Watch]) -> Guard:
        """A copy. The original still guards the older code, which stays if tracing fails."""
        other = copy.copy(self)
        other.watches = watches
        vars(other).pop("holds", None)
        vars(other).pop("watches_hold", None)
        return other


def _identity(watch: Watch) -> tuple[object, ...]:
    """Something that is equal for two watches on the same place."""
    key = watch.key if type(watch.key) in (str, int) else id(watch.key)
    return watch.read, id(watch.holder), key


def _checksum(thing: object) -> int:
    sums = [0]
    file = types.SimpleNamespace(write=lambda data: sums.append(zlib.crc32(_raw(data), sums[-1])))
    with contextlib.suppress(Exception):
        pickle.dump(thing, file, protocol=5)
    return sums[-1]


def _raw(data: bytes | pickle.PickleBuffer) -> bytes | memoryview:
    return data.raw() if isinstance(data, pickle.PickleBuffer) else data
