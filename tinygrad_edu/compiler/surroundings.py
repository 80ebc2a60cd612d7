"""What a traced function can see besides its argument, and so what its tape has frozen."""

from __future__ import annotations

import dis
import functools
import operator
import random
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..ops import Op

Probe = Callable[[], Any]
_LIBRARIES = {*sys.stdlib_module_names, "numpy", "scipy", "pandas", __name__.partition(".")[0]}


class Surroundings:
    """The global names, closed-over names and attributes that some functions may read."""

    def __init__(self, *functions: Any) -> None:
        self._probes: list[Probe] = []
        things, visited = list(functions), set()
        self._generators: list[Any] = [random, np.random]
        for thing in things:  # the list grows as we go
            if id(thing) not in visited:
                visited.add(id(thing))
                probes = list(_probes(thing))
                self._probes += probes
                things += [*_parts(thing), *(probe() for probe in probes)]
                if isinstance(thing, (random.Random, np.random.Generator, np.random.RandomState)):
                    self._generators.append(thing)
        self.look()

    def look(self) -> None:
        """Remember what each name refers to now."""
        self._seen = [probe() for probe in self._probes]

    def have_changed(self) -> bool:
        """Whether any name has been given another object since the last look."""
        return not all(map(operator.is_, map(operator.call, self._probes), self._seen))

    def dice(self) -> list[Any]:
        """The state of each random generator in reach."""
        return [_state(generator) for generator in self._generators]


def _is_users(thing: Any) -> bool:
    return str(thing.__module__).partition(".")[0] not in _LIBRARIES


def _probes(thing: Any) -> Iterator[Probe]:
    """A look-up for each name through which `thing` may reach something else."""
    if isinstance(thing, types.FunctionType):
        yield from (functools.partial(_contents, cell) for cell in thing.__closure__ or ())
        if _is_users(thing):
            names = _global_names(thing.__code__)
            yield from (functools.partial(thing.__globals__.get, name) for name in names)
    elif (callable(thing) and _is_users(type(thing))) or type(thing) is Op:
        attributes = getattr(thing, "__dict__", {})
        yield from (functools.partial(attributes.get, name) for name in list(attributes))


def _parts(thing: Any) -> list[Any]:
    """What is called when `thing` is."""
    if isinstance(thing, functools.partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if isinstance(thing, (list, tuple, dict)):  # a model's blocks, but not its weights or its data
        items = thing.values() if isinstance(thing, dict) else thing
        return list(items) if callable(next(iter(items), None)) else []
    if callable(thing) and _is_users(type(thing)):
        return [
            part for kind in type(thing).__mro__ if _is_users(kind) for part in vars(kind).values()
        ]
    return [
        getattr(thing, name, None)
        for name in ("__func__", "__self__", "__wrapped__")
        if callable(thing)
    ]


@functools.lru_cache(maxsize=1000)
def _global_names(code: types.CodeType) -> set[str]:
    inner = [_global_names(part) for part in code.co_consts if isinstance(part, types.CodeType)]
    loads = (part for part in dis.get_instructions(code) if part.opname == "LOAD_GLOBAL")
    return {part.argval for part in loads}.union(*inner)


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return None


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return repr(generator.bit_generator.state)
    if hasattr(generator, "get_state"):
        _, words, *rest = generator.get_state()
        return words.tobytes(), rest
    # A generator that asks the system has no state, and never repeats itself.
    return object() if isinstance(generator, random.SystemRandom) else generator.getstate()
