"""`run` calls a learner's code so that a crash or an endless loop becomes a finding.

It hides what the code prints, and turns any failure into a `Crash` that quotes the learner's line.
To stop an endless loop, a `Watchdog` follows the code line by line, as a debugger does.
"""

from __future__ import annotations

import contextlib
import dis
import functools
import io
import os
import sys
import sysconfig
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import TYPE_CHECKING, TypeVar

import numpy as np

if TYPE_CHECKING:
    from _typeshed import TraceFunction

Returned = TypeVar("Returned")

# A call is endless once it has used both, so that one slow line is not taken for a loop.
MOST_SECONDS = 1.0
MOST_LINES = 20_000
_OURS = str(Path(__file__).parents[1]) + os.sep  # the path of every file in tutor/ starts so
_LIBRARIES = (*(sysconfig.get_path(name) for name in ("stdlib", "purelib")), "<frozen", "<__array")
_JUMP_TO_ITSELF = bytes([dis.opmap["JUMP_BACKWARD"], 1])  # `while True: pass` starts no new line
_one_at_a_time = threading.RLock()  # all threads share sys.stdout and the warning filters


class Crash(Exception):
    """The learner's code did not return. `text` has the error, and their own line."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.text = text

    @property
    def is_endless(self) -> bool:
        """Whether the call had to be stopped. That takes a second or more, so make no more."""
        return isinstance(self.__cause__, _Endless)


class _Endless(BaseException):
    """This stops a call. It is no Exception, so a learner's `except Exception` lets it through."""


class Watchdog:
    """This stops a call that does not end. Python calls it before each line, so it counts lines.

    A call gets `seconds`. A `for` loop is sure to end, so the call may go on up to
    `for_loop_seconds`, for as long as none of the running functions has a `while` loop.
    """

    def __init__(self, seconds: float, for_loop_seconds: float = 0.0) -> None:
        self.seconds, self.for_loop_seconds = seconds, for_loop_seconds
        self.lines = 0
        self._start = time.process_time()
        self._functions: set[CodeType] = set()

    @property
    def met_while_loop(self) -> bool:
        """Whether any function that ran has a `while`, other than a library's."""
        return any(map(_has_while_loop, self._functions))

    def watch(self, frame: FrameType, event: str, arg: object) -> TraceFunction | None:
        """Count one event, such as a new line. This is the function for `sys.settrace`."""
        self.lines += 1
        if event == "call":
            if frame.f_code.co_filename.startswith(_OURS):
                return None  # our own lines need no watching, and run faster without
            self._functions.add(frame.f_code)
            if _JUMP_TO_ITSELF in frame.f_code.co_code:
                frame.f_trace_opcodes = True
        if self.lines % MOST_LINES == 0:
            self._stop_if_late(frame)
        return self.watch

    def _stop_if_late(self, frame: FrameType) -> None:
        used = time.process_time() - self._start
        if used < self.seconds:
            return
        running = [caller.f_code for caller, _ in traceback.walk_stack(frame)]
        if any("importlib" in code.co_filename for code in running):
            self._start = time.process_time()  # an import may take long, but it ends
            return
        may_spin = any(_has_while_loop(code) for code in running if code in self._functions)
        if may_spin or used > self.for_loop_seconds:
            raise _Endless


def run(function: Callable[..., Returned], *args: object) -> Returned:
    """Return `function(*args)`, in silence. Raise Crash if it fails, exits or never ends."""
    return run_under(Watchdog(MOST_SECONDS), function, *args)


def run_under(
    watchdog: Watchdog | None, function: Callable[..., Returned], *args: object
) -> Returned:
    """Do as `run` does, with this watchdog. With None, the code runs at full speed."""
    with _one_at_a_time, _silence():
        debugger = sys.gettrace()
        try:
            sys.settrace(watchdog.watch if watchdog else None)
            return function(*args)
        except (Exception, SystemExit, _Endless) as error:
            sys.settrace(None)
            raise Crash(_error_text(error) + _place_of(error)) from error
        finally:
            sys.settrace(debugger)


def is_on_purpose(error: BaseException | None) -> bool:
    """Return whether the error comes from the learner's own `raise` or `assert`."""
    if error is None:
        return False
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    innermost = frames[-1]
    instruction = dis.opname[innermost.f_code.co_code[innermost.f_lasti]]
    return instruction == "RAISE_VARARGS" and not innermost.f_code.co_filename.startswith(_OURS)


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    sink = io.StringIO()
    with (
        contextlib.redirect_stdout(sink),
        contextlib.redirect_stderr(sink),
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
    ):
        yield


@functools.lru_cache(maxsize=256)
def _has_while_loop(code: CodeType) -> bool:
    """Return whether this function of the learner's has a `while` loop.

    Every loop jumps backward, but only a `for` loop lands on the instruction that fetches an item.
    """
    if code.co_filename.startswith(_LIBRARIES):
        return False
    instructions = list(dis.get_instructions(code))
    fetches = {step.offset for step in instructions if step.opname in ("FOR_ITER", "EXTENDED_ARG")}
    return any(step.argval not in fetches for step in instructions if "BACKWARD" in step.opname)


def _error_text(error: BaseException) -> str:
    if isinstance(error, _Endless):
        return "The code was stopped, since it did not finish: look for a loop that never ends."
    if isinstance(error, RecursionError):
        return "RecursionError: the calls go too deep, as when a function calls itself without end."
    if isinstance(error, SystemExit):
        return "SystemExit: the code calls exit() instead of returning."
    return f"{type(error).__name__}: {error}".strip().rstrip(":")


def _place_of(error: BaseException) -> str:
    """Quote the innermost line of the traceback that is the learner's, and not a library's."""
    frames = traceback.extract_tb(error.__traceback__)
    not_ours = [frame for frame in frames if _OURS not in frame.filename]
    learners = [frame for frame in not_ours if not frame.filename.startswith(_LIBRARIES)]
    candidates = learners or not_ours
    if not candidates:
        return ""
    frame = candidates[-1]
    if isinstance(error, RecursionError) and len(candidates) > 1:
        frame = candidates[-2]  # the last call of a recursion fails before its first line
    place = f"\n  in {Path(frame.filename).name}, line {frame.lineno}, in {frame.name}"
    return f"{place}:\n    {frame.line}" if frame.line else place
