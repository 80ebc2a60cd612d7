"""All three checks return this report, or a subclass of it."""

from __future__ import annotations

import html
from collections.abc import Iterable

from ...support.report import Report, for_notebook


class CodeReport(Report):
    """This is what a check has found in your code. Print it to read the advice.

    `ok` says whether the code is right. `causes` lists the names of the mistakes that were found.
    `example` is the smallest failing case, or "" if the code is right.
    """

    def __init__(self, ok: bool, summary: str, causes: Iterable[str] = (), example: str = ""):
        super().__init__(ok, summary)
        self.causes = list(causes)
        self.example = "" if ok else example

    def __repr__(self) -> str:
        return f"{self.summary}\n\n{self.example}".rstrip()

    def _repr_html_(self) -> str:
        example = f"<pre>{html.escape(self.example)}</pre>" if self.example else ""
        notes = "".join(f"<p>{html.escape(line)}</p>" for line in self.summary.splitlines())
        return for_notebook(notes + self._picture_html() + example)

    def _picture_html(self) -> str:
        """Return the HTML that a notebook shows between the summary and the example."""
        return ""
