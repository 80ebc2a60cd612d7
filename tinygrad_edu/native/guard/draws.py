"""This notices that a run draws at random, however rarely the draw changes its result.

A draw either moves the state of a generator, or asks the operating system for a new seed.
"""

from __future__ import annotations

import contextlib
import inspect
import os
import random
import sys
import threading
from collections.abc import Callable, Iterator

import numpy as np

GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator)
# `random.random` and `np.random.rand` are methods of two generators that all code shares.
SHARED_GENERATORS = [
    method.__self__
    for method in (random.random, np.random.rand)
    if inspect.ismethod(method) or inspect.isbuiltin(method)
]

_requests_by_thread: dict[int, list[str]] = {}  # for each thread that is inside `noting_seeds`
_originals: list[tuple[object, str, object]] = []  # each wrapped function's owner, name, and itself
_lock = threading.Lock()


def state_of(generator: object) -> object:
    """Return something that stays equal until one of the `GENERATORS` is next used."""
    if isinstance(generator, random.Random):
        return random.Random.getstate(generator)
    if isinstance(generator, np.random.RandomState):
        return _comparable(generator.get_state(legacy=False))
    if isinstance(generator, np.random.Generator):
        return state_of(generator.bit_generator)
    assert isinstance(generator, np.random.BitGenerator)
    return _comparable(generator.state), getattr(generator.seed_seq, "n_children_spawned", 0)


def shared_states() -> list[object]:
    """Return the states of the generators that any code can draw from, PyTorch's included."""
    states = list(map(state_of, SHARED_GENERATORS))
    torch_state = getattr(sys.modules.get("torch"), "get_rng_state", None)
    if torch_state is not None:
        states.append(torch_state().numpy().tobytes())
    return states


def _comparable(state: object) -> object:
    """Return a generator's state with no arrays in it, since `==` on those gives no one answer."""
    if isinstance(state, dict):
        return [_comparable(part) for part in state.values()]
    if isinstance(state, np.ndarray):
        return state.tobytes()
    return state


@contextlib.contextmanager
def noting_seeds() -> Iterator[list[str]]:
    """Give a list that grows whenever this thread asks the operating system for random bits.

    Python has no hook for that, so the functions that ask are wrapped for the time being.
    """
    thread = threading.get_ident()
    requests: list[str] = []
    with _lock:
        if not _requests_by_thread:  # the first thread in wraps them, and the last out unwraps
            _wrap(os, "urandom", lambda *_: True)
            _wrap(random, "_urandom", lambda *_: True)  # NumPy and `secrets` come this way
            _wrap(random.Random, "seed", lambda self, a=None, version=2: a is None)
        _requests_by_thread[thread] = requests
    try:
        yield requests
    finally:
        with _lock:
            del _requests_by_thread[thread]
            if not _requests_by_thread:
                for owner, name, original in _originals:
                    setattr(owner, name, original)
                _originals.clear()


def _wrap(owner: object, name: str, is_request: Callable[..., bool]) -> None:
    """Make a function note each of its calls for which `is_request(*arguments)` is true."""
    original = getattr(owner, name)

    def noted(*arguments: object, **options: object) -> object:
        requests = _requests_by_thread.get(threading.get_ident())
        if requests is not None and is_request(*arguments, **options):
            requests.append(name)
        return original(*arguments, **options)

    _originals.append((owner, name, original))
    setattr(owner, name, noted)
