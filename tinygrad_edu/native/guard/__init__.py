"""Recording what a function does, and telling for how long that record holds.

`recorder` notes one run. `surroundings` watches all that the run may have read: `jit` reuses a
trace, and the delta rules reuse a wiring, only while none of it has changed.
"""

from .surroundings import Surroundings

__all__ = ["Surroundings"]
