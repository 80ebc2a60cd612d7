"""Running a learner's code so that whatever it does is a finding, and never our own failure."""

from __future__ import annotations

import contextlib
import dis
import io
import sys
import sysconfig
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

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
        """Whether it was stopped. Each such call takes `MOST_SECONDS`, so make no more."""
        return isinstance(self.__cause__, _Endless)


class _Endless(BaseException):
    """Not an Exception, so that a learner's `except Exception` lets it through."""


def run(function: Callable[..., Any], *args: Any) -> Any:
    """`function(*args)` in silence. It raises Crash if that fails, exits or never ends."""
    with _one_at_a_time, _silence():
        debugger = sys.gettrace()
        try:
            sys.settrace(_watchdog())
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
    return instruction == "RAISE_VARARGS" and frame.f_globals.get("__package__") != __package__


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


def _watchdog() -> Any:
    """A trace function: Python calls it before each line, so it can stop a loop anywhere."""
    lines, deadline = 0, time.process_time() + MOST_SECONDS

    def watch(frame: FrameType, event: str, arg: Any) -> Any:
        nonlocal lines, deadline
        lines += 1
        if event == "call" and _JUMP_TO_ITSELF in frame.f_code.co_code:
            frame.f_trace_opcodes = True
        if lines % MOST_LINES == 0 and time.process_time() > deadline:
            if not any("importlib" in f.f_code.co_filename for f, _ in traceback.walk_stack(frame)):
                raise _Endless
            deadline = time.process_time() + MOST_SECONDS  # an import may take long, but it ends
        return watch

    return watch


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
