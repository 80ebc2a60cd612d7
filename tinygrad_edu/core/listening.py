"""Listening in on Values. This is how `jit` records a function, and `delta` reads a wiring."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from ..engine import Value

Event = Literal["made", "detached", "read", "written"]
Listener = Callable[[Event, "Value"], None]
listeners: dict[int, Listener] = {}  # by thread. It is empty nearly always, which is quick to test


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


def is_tracing() -> bool:
    """Whether this thread's ops are being recorded, to be replayed on other numbers."""
    return threading.get_ident() in listeners


def tell(event: Event, node: Any) -> None:
    """Let this thread's listener know, if it has one."""
    if listener := listeners.get(threading.get_ident()):
        listener(event, node)
