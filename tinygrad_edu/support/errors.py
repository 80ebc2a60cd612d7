"""The errors that are this package's own."""


class TraceError(TypeError):
    """A function does something that `jit` cannot record once and replay on other numbers."""


def missing_extra(feature: str, package: str, extra: str) -> ImportError:
    """The error for an optional package that is not installed."""
    return ImportError(
        f'{feature} needs {package}: run pip install {package}, or pip install ".[{extra}]" '
        "in a clone of tinygrad_edu"
    )
