"""Noticing that a name which a traced function reads has been given a new meaning."""

from __future__ import annotations

import dis
import functools
import operator
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..ops import Op

Probe = Callable[[], Any]


class Surroundings:
    """What a function's global and closed-over names refer to, and its ops' functions."""

    def __init__(self, f: Any, users_ops: Sequence[Op]) -> None:
        self._probes: list[Probe] = [
            functools.partial(getattr, op, part)
            for op in users_ops
            for part in ("forward", "partials")
        ]
        visited: set[Any] = set()
        for function in [f, *(probe() for probe in self._probes)]:
            self._probes += _probes(function, visited)
        self._seen = [probe() for probe in self._probes]

    def have_changed(self) -> bool:
        """Whether any of them is now another object."""
        return not all(map(operator.is_, map(operator.call, self._probes), self._seen))


def _probes(f: Any, visited: set[Any]) -> Iterator[Probe]:
    """A look-up for each global and closed-over name of `f`, and of its module's helpers."""
    if not isinstance(f, types.FunctionType) or f in visited:
        return
    visited.add(f)
    codes, probes = [f.__code__], list[Probe]()
    for code in codes:
        codes += [part for part in code.co_consts if isinstance(part, types.CodeType)]
    instructions = (part for code in codes for part in dis.get_instructions(code))
    names = {part.argval for part in instructions if part.opname == "LOAD_GLOBAL"}
    probes += [functools.partial(f.__globals__.get, name) for name in names]
    probes += [functools.partial(_contents, cell) for cell in f.__closure__ or ()]
    for probe in probes:
        yield probe
        if getattr(probe(), "__module__", None) == f.__module__:
            yield from _probes(probe(), visited)


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return None
