"""A listener is a function that is called whenever something happens to a Value.

This is how `jit` records a function, and how `delta` finds out how a network is wired.

>>> from tinygrad_edu import Value
>>> with listening(lambda event, node: print(event, node.op)):
...     number = (Value(2) * 3).data
made Op('mul')
read Op('mul')
"""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from ..engine import Value

# An op has made a node, `detach` has cut one loose, or a node's numbers are being read or written.
Event = Literal["made", "detached", "read", "written"]
Listener = Callable[[Event, "Value"], None]

# Each thread may have one listener. This is nearly always empty, and `if listeners:` is quick.
listeners: dict[int, Listener] = {}
_listeners_to_other_threads: list[Listener] = []
_PACKAGE = __name__.partition(".")[0]


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Inside this block, call the listener for all that happens to Values in this thread."""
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
    """Inside this block, call the listener for the threads that have none of their own.

    A function that is being recorded may hand work to such a thread. Use this within `listening`.
    """
    _listeners_to_other_threads.append(listener)
    try:
        yield
    finally:
        _listeners_to_other_threads.remove(listener)


def notify(event: Event, node: Any) -> None:  # it is a Value, which its base class cannot know
    """Tell this thread's listener what has happened to a node."""
    own_listener = listeners.get(threading.get_ident())
    if own_listener is not None:
        own_listener(event, node)
    else:
        for listener in tuple(_listeners_to_other_threads):  # another thread may change the list
            listener(event, node)


def is_tracing() -> bool:
    """Tell whether this thread's ops are being recorded, to be replayed on other numbers."""
    return threading.get_ident() in listeners


def is_called_by_user() -> bool:
    """Tell whether the function that asks this was called from outside this package."""
    frame = sys._getframe(2)  # 0 is this function, 1 is the one that asks, and 2 is its caller
    # Our own error messages print Values through `reprlib`, so look at who called that.
    while frame.f_back and frame.f_globals.get("__name__") == "reprlib":
        frame = frame.f_back
    module = str(frame.f_globals.get("__name__"))
    return module.partition(".")[0] != _PACKAGE
