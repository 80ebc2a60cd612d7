"""The back end: a schedule, written as LLVM's assembly text and compiled by llvmlite."""

from ....support.errors import missing_extra

try:
    import llvmlite.binding  # noqa: F401
except ImportError as error:
    raise missing_extra("jit", "llvmlite", "fast") from error
