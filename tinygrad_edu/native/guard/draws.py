"""Noticing that a function draws at random, however rarely the draw changes its result.

A draw either moves the state of a generator, or asks the operating system for a new seed.
"""

from __future__ import annotations

import contextlib
import os
import random
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator)
# These two are behind `random.random()` and `np.random.rand()`.
SHARED_GENERATORS = random.random.__self__, np.random.rand.__self__  # type: ignore[attr-defined]

_seeds_by_thread: dict[int, list[str]] = {}  # for each thread that is inside `noting_seeds`
_originals: list[tuple[object, str, object]] = []
_lock = threading.Lock()


def state_of(generator: Any) -> object:
    """Something that stays equal until the generator is next used."""
    if isinstance(generator, random.Random):
        return random.Random.getstate(generator)
    if isinstance(generator, np.random.RandomState):
        return _comparable(generator.get_state(legacy=False))
    bits = getattr(generator, "bit_generator", generator)
    return _comparable(bits.state), getattr(bits.seed_seq, "n_children_spawned", 0)


def _comparable(state: object) -> object:
    if isinstance(state, dict):
        return [_comparable(part) for part in state.values()]
    return state.tobytes() if isinstance(state, np.ndarray) else state


@contextlib.contextmanager
def noting_seeds() -> Iterator[list[str]]:
    """Give a list that grows whenever this thread asks the operating system for random bits.

    Python has no hook for that, so the functions that ask are wrapped for the time being.
    """
    thread = threading.get_ident()
    with _lock:
        if not _seeds_by_thread:
            _wrap(os, "urandom", lambda *_: True)
            _wrap(random, "_urandom", lambda *_: True)  # NumPy and `secrets` come this way
            _wrap(random.Random, "seed", lambda self, a=None, version=2: a is None)
        seeds = _seeds_by_thread[thread] = []
    try:
        yield seeds
    finally:
        with _lock:
            del _seeds_by_thread[thread]
            while _originals and not _seeds_by_thread:
                setattr(*_originals.pop())


def _wrap(owner: object, name: str, asks: Callable[..., bool]) -> None:
    original = getattr(owner, name)

    def noted(*arguments: object, **options: object) -> object:
        seeds = _seeds_by_thread.get(threading.get_ident())
        if seeds is not None and asks(*arguments, **options):
            seeds.append(name)
        return original(*arguments, **options)

    _originals.append((owner, name, original))
    setattr(owner, name, noted)
