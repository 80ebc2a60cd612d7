"""This lets machine code call a user's op that only Python can run."""

import ctypes
import math
from typing import Protocol

from ....ops.failures import checked_result
from ..calls import PythonCall
from ..symbols import as_results

_TAKES_MEMORY = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_double))


class _Memory(Protocol):
    """This is ctypes's pointer to a tape's numbers."""

    def __getitem__(self, addresses: slice) -> list[float]: ...

    def __setitem__(self, address: int, number: float) -> None: ...


class Callbacks:
    """This holds a tape's C functions, which would otherwise be freed."""

    def __init__(self) -> None:
        self.functions: list[object] = []
        # Ctrl-C cannot pass through machine code. It waits here, until that code has returned.
        self.interruptions: list[BaseException] = []

    def add(self, call: PythonCall, lanes: int) -> int | None:
        """Make a C function that does this call for each lane, and return its address."""
        interruptions = self.interruptions
        callback, inputs, outputs, input_count = call
        users_function, size = callback
        end_of_inputs = inputs + input_count * lanes

        def run(memory: _Memory) -> None:
            if interruptions:
                return
            for lane in range(lanes):
                try:
                    returned = users_function(*memory[inputs + lane : end_of_inputs : lanes])
                    results = list(map(checked_result, as_results(returned, size)))
                except Exception:  # NaN stands for an error, which eager mode will then raise
                    results = [math.nan] * callback.output_count
                except BaseException as interruption:
                    interruptions.append(interruption)
                    return
                for i, result in enumerate(results):
                    memory[outputs + i * lanes + lane] = result

        function = _TAKES_MEMORY(run)
        self.functions.append(function)
        return ctypes.cast(function, ctypes.c_void_p).value
