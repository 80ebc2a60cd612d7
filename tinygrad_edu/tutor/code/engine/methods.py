"""This file finds out what a learner's method assigns to, and what it calls.

We read its bytecode, since code that was typed at a prompt has no source file.
"""

from __future__ import annotations

import contextlib
import dis
import functools
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType

from ....support.collector import collector_paused

# A method has left its arithmetic when it calls a function of these modules, or one of these.
SYSTEM_MODULES = ("io", "_io", "posix", "nt", "_socket", "_posixsubprocess", "_winapi")
WAITING_FUNCTIONS = ("input", "breakpoint", "sleep")
HARMLESS_FUNCTIONS = ("getpid", "urandom", "fspath")  # logging and uuid need them
INSTALLED_PACKAGES = sysconfig.get_path("purelib")


def is_stub(method: object) -> bool:
    """Return whether the body is only `pass`, a docstring, or `raise NotImplementedError`."""
    function = plain_function(method)
    if function is None:
        return False
    opnames = [instruction.opname for instruction in _instructions(function.__code__)]
    if not any(opname.startswith("RETURN") for opname in opnames):
        return function.__code__.co_names == ("NotImplementedError",)
    return all(opname.startswith(("RESUME", "NOP", "LOAD_CONST", "RETURN")) for opname in opnames)


def plain_function(thing: object) -> FunctionType | None:
    """Return the function inside a method, a `partial` or a decorator, if there is one."""
    if isinstance(thing, MethodType | staticmethod | classmethod):
        return plain_function(thing.__func__)
    if isinstance(thing, functools.partial):
        return plain_function(thing.func)
    if isinstance(thing, FunctionType):
        return plain_function(thing.__wrapped__) if hasattr(thing, "__wrapped__") else thing
    return None


def reachable_code(method: object, cls: type) -> list[CodeType]:
    """Return the code of a method, and of the learner's functions that it names, at any depth."""
    first = plain_function(method)
    if first is None:
        return []
    functions, found = [first], []
    for function in functions:  # the list grows as we go
        codes = _with_inner_functions(function.__code__)
        found += codes
        for other in map(plain_function, _things_named(function, names_read(codes), cls)):
            if other and other not in functions and _is_learners(other.__module__, cls):
                functions.append(other)
    return found


def shared_variables(cls: type) -> list[object]:
    """Return the global variables and class attributes that the class's methods read."""
    methods = [plain_function(x) for base in cls.__mro__[:-1] for x in vars(base).values()]
    things = []
    for method in filter(None, methods):
        things += _things_named(method, names_read(reachable_code(method, cls)), cls)
    return things


def _things_named(function: FunctionType, names: list[str], cls: type) -> list[object]:
    """Return all that these names may stand for. We cannot know whose attribute a name is."""
    owners = [*cls.__mro__[:-1], *type.__subclasses__(cls)]
    namespaces: list[Mapping[str, object]] = [function.__globals__, *map(vars, owners)]
    for thing in function.__globals__.values():
        if isinstance(thing, type | ModuleType):
            home = thing.__module__ if isinstance(thing, type) else thing.__name__
            if _is_learners(home, cls):
                namespaces.append(vars(thing))
    things = [space[name] for space in namespaces for name in names if name in space]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # the cell is still empty
            things.append(cell.cell_contents)
    return things


def _is_learners(module_name: str, cls: type) -> bool:
    """Return whether this module is the learner's own, and no library."""
    package = str(module_name).partition(".")[0]
    if package == cls.__module__.partition(".")[0]:
        return True
    path = getattr(sys.modules.get(module_name), "__file__", None) or ""
    return package not in sys.stdlib_module_names and not path.startswith(INSTALLED_PACKAGES)


def _with_inner_functions(code: CodeType) -> list[CodeType]:
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [code, *(found for function in inner for found in _with_inner_functions(function))]


def names_read(codes: Iterable[CodeType]) -> list[str]:
    """Return the names of the attributes and global variables that this code reads."""
    names = [
        instruction.argval
        for code in codes
        for instruction in _instructions(code)
        if instruction.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_GLOBAL")
    ]
    return list(dict.fromkeys(names))


def assignments_to(attribute: str, codes: Iterable[CodeType]) -> set[str]:
    """Return the ways in which this code assigns to the attribute: "= 0", "= 1", "=" or "+="."""
    found = set()
    for code in codes:
        instructions = _instructions(code)
        for value, owner, store in zip(instructions, instructions[1:], instructions[2:]):
            # A property `grad` keeps its number in `_grad`.
            if store.opname != "STORE_ATTR" or store.argval.strip("_") != attribute.strip("_"):
                continue
            is_constant = value.opname in ("LOAD_CONST", "LOAD_SMALL_INT")
            if owner.opname == "SWAP" and value.opname == "BINARY_OP":
                found.add("+=")
            elif is_constant:
                found.add("= 1" if value.argval else "= 0")
            else:
                found.add("=")
    return found


def has_loop(codes: Iterable[CodeType]) -> bool:
    """Return whether this code has a `for` or a `while`."""
    opnames = [instruction.opname for code in codes for instruction in _instructions(code)]
    return any("JUMP_BACKWARD" in opname for opname in opnames)


@functools.lru_cache(maxsize=512)
def _instructions(code: CodeType) -> list[dis.Instruction]:
    return list(dis.get_instructions(code))


@contextlib.contextmanager
def listening(listener: Callable[[FrameType, str, object], None]) -> Iterator[None]:
    """Have Python tell the listener of every call."""
    if sys.getprofile():  # a profiler that is running could not be put back afterwards
        yield
        return
    sys.setprofile(listener)
    try:
        yield
    finally:
        sys.setprofile(None)


class NotSafe(Exception):
    """A method was about to use a file, the keyboard, another program or a drawing library."""


class _Interrupt(BaseException):
    """This is no Exception, so that a learner's `except Exception` lets it through."""


@collector_paused  # or a library's clean-up might run meanwhile, and take the interruption
def do_only_arithmetic(work: Callable[[], None], cls: type) -> None:
    """Do the work, but raise NotSafe in place of any call with an effect outside the nodes."""
    allowed = ("numpy", __name__.partition(".")[0], cls.__module__.partition(".")[0])

    def listener(frame: FrameType, event: str, function: object) -> None:
        is_outside = False
        if event == "call" and frame.f_code.co_filename.startswith(INSTALLED_PACKAGES):
            is_outside = frame.f_globals.get("__name__", "").partition(".")[0] not in allowed
        elif event == "c_call":
            name = getattr(function, "__name__", "")
            module = getattr(function, "__module__", "")
            uses_system = module in SYSTEM_MODULES and name not in HARMLESS_FUNCTIONS
            is_outside = uses_system or name in WAITING_FUNCTIONS
        if is_outside and not _is_importing(frame):
            raise _Interrupt

    try:
        with listening(listener):
            work()
    except _Interrupt:
        raise NotSafe from None


def _is_importing(frame: FrameType | None) -> bool:
    """Return whether the method is in the middle of an import, which must not be cut short."""
    while frame and frame.f_globals.get("__package__") != __package__:
        if "importlib" in frame.f_code.co_filename:
            return True
        frame = frame.f_back
    return False
