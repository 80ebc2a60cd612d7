"""Printing where the output cannot hold our symbols, as on Windows when it goes to a file."""

import io
import sys


def escape_what_cannot_be_printed() -> None:
    r"""Have `print` write `\u03b4` for a δ that the output's encoding lacks, and not raise."""
    if (
        isinstance(sys.stdout, io.TextIOWrapper)
        and sys.stdout.encoding.lower() != "utf-8"
        and sys.stdout.errors in ("strict", "surrogateescape")  # Python's defaults, which raise
    ):
        sys.stdout.reconfigure(errors="backslashreplace")
