"""Running a learner's code so that whatever it does is a finding, and never our own failure."""

from __future__ import annotations

import contextlib
import dis
import functools
import io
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

Result = TypeVar("Result")

# A call is endless once it has used both, so that one slow line is not taken for a loop.
MOST_SECONDS, MOST_LINES = 1.0, 20_000
_OURS = str(Path(__file__).parents[1] / "_")[:-1]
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
        """Whether it was stopped. Each such call takes a second or more, so make no more."""
        return isinstance(self.__cause__, _Endless)


class _Endless(BaseException):
    """Not an Exception, so that a learner's `except Exception` lets it through."""


class Watchdog:
    """Stops a call that does not end. Python calls it before each line, so it counts them too.

    A call gets `seconds`, or `for_loop_seconds` for as long as it is in no function with a `while`.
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
        """The function for `sys.settrace`."""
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


def run(function: Callable[..., Result], *args: object) -> Result:
    """`function(*args)` in silence. It raises Crash if that fails, exits or never ends."""
    return run_under(Watchdog(MOST_SECONDS), function, *args)


def run_under(watchdog: Watchdog | None, function: Callable[..., Result], *args: object) -> Result:
    """As `run`, with a watchdog of the caller's own. With None, the code runs at full speed."""
    with _one_at_a_time, _silence():
        debugger = sys.gettrace()
        try:
            sys.settrace(watchdog.watch if watchdog else None)
            return function(*args)
        except (Exception, SystemExit, _Endless) as error:
            sys.settrace(None)
            raise Crash(_what(error) + _where(error)) from error
        finally:
            sys.settrace(debugger)


def is_on_purpose(error: BaseException | None) -> bool:
    """Whether it comes from the learner's own `raise` or `assert`."""
    if error is None:
        return False
    frame, _ = [*traceback.walk_tb(error.__traceback__)][-1]
    instruction = dis.opname[frame.f_code.co_code[frame.f_lasti]]
    return instruction == "RAISE_VARARGS" and not frame.f_code.co_filename.startswith(_OURS)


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
    """A `for` loop jumps back to the instruction that fetches its next item. A `while` does not."""
    if code.co_filename.startswith(_LIBRARIES):
        return False
    instructions = list(dis.get_instructions(code))
    fetches = {step.offset for step in instructions if step.opname in ("FOR_ITER", "EXTENDED_ARG")}
    return any(step.argval not in fetches for step in instructions if "BACKWARD" in step.opname)


def _what(error: BaseException) -> str:
    if isinstance(error, _Endless):
        return "The code was stopped, since it did not finish: look for a loop that never ends."
    if isinstance(error, RecursionError):
        return "RecursionError: the calls go too deep, as when a function calls itself without end."
    if isinstance(error, SystemExit):
        return "SystemExit: the code calls exit() instead of returning."
    return f"{type(error).__name__}: {error}".strip().rstrip(":")


def _where(error: BaseException) -> str:
    """The innermost line that is the learner's, and not a library's."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if _OURS not in f.filename]
    own = [frame for frame in frames if not frame.filename.startswith(_LIBRARIES)] or frames
    if not own:
        return ""
    # The last call of a recursion fails before its first line.
    at = own[-2:][0] if isinstance(error, RecursionError) else own[-1]
    place = f"\n  in {Path(at.filename).name}, line {at.lineno}, in {at.name}"
    return f"{place}:\n    {at.line}" if at.line else place
