"""This refuses a graph that is too large to compile, before it has filled the memory."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Iterator

from ..core.listening import Event, listening
from ..engine import Value

MOST_NODES = 1_000_000
MOST_OPERANDS = 30_000_000

_is_limited = contextvars.ContextVar("is_limited", default=False)


def check_size(nodes: int, operands: int = 0) -> None:
    """Raise a ValueError if a graph of this size is too large."""
    if nodes > MOST_NODES or operands > MOST_OPERANDS:
        raise ValueError(
            f"the graph is too large to trace: the limits are {MOST_NODES:,} nodes and "
            f"{MOST_OPERANDS:,} operands. Trace one pattern and pass many as rows"
        )


def expect(nodes: int, operands: int) -> None:
    """Refuse at once, if the caller runs for `jit` and is about to make too large a graph."""
    if _is_limited.get():
        check_size(nodes, operands)


@contextlib.contextmanager
def limited() -> Iterator[None]:
    """Let `expect` know that the code inside runs for `jit`."""
    token = _is_limited.set(True)
    try:
        yield
    finally:
        _is_limited.reset(token)


class NodeCounter:
    """This adds up the size of a graph as it is made, and refuses it at the limit."""

    def __init__(self) -> None:
        self.nodes = 0
        self.operands = 0
        self.is_large = False  # whether it has passed a third of a limit

    def hear(self, event: Event, node: Value) -> None:
        """Count the node, if it has just been made."""
        if event != "made":
            return
        self.nodes += 1
        self.operands += len(node.inputs)
        if 3 * self.nodes > MOST_NODES or 3 * self.operands > MOST_OPERANDS:
            self.is_large = True
            check_size(self.nodes, self.operands)


@contextlib.contextmanager
def counting_nodes() -> Iterator[None]:
    """Hold the code inside to the limits, though it is not being recorded."""
    with limited(), listening(NodeCounter().hear):
        yield
