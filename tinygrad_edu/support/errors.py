"""These are the errors that belong to this package."""


class TraceError(TypeError):
    """`jit` raises this if it cannot record a function once and replay it on other numbers."""


def missing_extra(feature: str, package: str, extra: str) -> ImportError:
    """Return the error for a `feature` whose optional `package`, in this `extra`, is missing."""
    return ImportError(
        f'{feature} needs {package}: run pip install {package}, or pip install ".[{extra}]" '
        "in a clone of tinygrad_edu"
    )
