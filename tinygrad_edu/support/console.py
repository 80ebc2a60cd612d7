"""Some outputs cannot hold our symbols, such as a file that Windows redirects `print` to."""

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
