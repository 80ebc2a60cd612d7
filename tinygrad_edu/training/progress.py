"""This is the progress bar of `fit`."""

from __future__ import annotations

import sys

from .history import History

_SECONDS_BEFORE_BAR = 2.0


class ProgressBar:
    """This is a bar that counts patterns. If none is wanted, its methods do nothing.

    With `wanted=None`, it appears only on long work at a terminal or in a notebook.
    """

    def __init__(self, wanted: bool | None, patterns: int) -> None:
        is_seen = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._bar = None
        if wanted or (wanted is None and is_seen):
            from tqdm import tqdm

            delay = 0.0 if wanted else _SECONDS_BEFORE_BAR
            self._bar = tqdm(total=patterns, unit=" patterns", unit_scale=True, delay=delay)

    def advance(self, patterns: int) -> None:
        """Count so many more patterns as done."""
        if self._bar is not None:
            self._bar.update(patterns)

    def show_epoch(self, history: History) -> None:
        """Write the latest epoch's number and loss beside the bar."""
        if self._bar is not None:
            text = f"epoch {len(history.loss)}, loss {history.loss[-1]:.4g}"
            self._bar.set_postfix_str(text, refresh=False)

    def close(self) -> None:
        """Finish the bar's line."""
        if self._bar is not None:
            self._bar.close()
