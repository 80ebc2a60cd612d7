"""Listening in on Values. This is how `jit` records a function, and `delta` reads a wiring."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from ..engine import Value

Event = Literal["made", "detached", "read", "written"]
Listener = Callable[[Event, "Value"], None]
listeners: dict[int, Listener] = {}  # by thread. It is empty nearly always, which is quick to test
_overhearers: list[Listener] = []
_PACKAGE = __name__.partition(".")[0]


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Inside this, the listener hears of all that happens to Values in this thread."""
    thread = threading.get_ident()
    earlier = listeners.get(thread)
    listeners[thread] = listener
    try:
        yield
    finally:
        if earlier is None:
            del listeners[thread]
        else:
            listeners[thread] = earlier


@contextlib.contextmanager
def listening_to_other_threads(listener: Listener) -> Iterator[None]:
    """Inside this and `listening`, it hears of the Values in threads that have no listener."""
    _overhearers.append(listener)
    try:
        yield
    finally:
        _overhearers.remove(listener)


def is_called_by_user() -> bool:
    """Whether the function that asks this was called from outside this package."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__") == "reprlib":  # it serves our errors
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")).partition(".")[0] != _PACKAGE


def is_tracing() -> bool:
    """Whether this thread's ops are being recorded, to be replayed on other numbers."""
    return threading.get_ident() in listeners


def tell(event: Event, node: Any) -> None:
    """Let this thread's listener know."""
    if listener := listeners.get(threading.get_ident()):
        listener(event, node)
    else:  # a function that is being recorded may have handed work to this thread
        for listener in tuple(_overhearers):
            listener(event, node)
