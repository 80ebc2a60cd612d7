"""Telling whether a function would still do what it did when it was traced.

`walk` finds what the function can read, `watches` compares one such thing with how it was, and
`libraries` lists the functions that need no watching. `jit` reuses a trace, and the delta rules
reuse a wiring, only while all of it is understood and none of it has changed.
"""

from .guard import Guard

__all__ = ["Guard"]
