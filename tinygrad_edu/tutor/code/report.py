"""The report on a learner's code. All three checks give one."""

from __future__ import annotations

import html
from collections.abc import Iterable

from ...support.report import Report, for_notebook


class CodeReport(Report):
    """`causes` names the mistakes found. `example` is the smallest failing case, or "" if ok."""

    def __init__(self, ok: bool, summary: str, causes: Iterable[str] = (), example: str = ""):
        super().__init__(ok, summary)
        self.causes, self.example = list(causes), "" if ok else example

    def __repr__(self) -> str:
        return f"{self.summary}\n\n{self.example}".rstrip()

    def _repr_html_(self) -> str:
        example = f"<pre>{html.escape(self.example)}</pre>" if self.example else ""
        notes = "".join(f"<p>{html.escape(line)}</p>" for line in self.summary.splitlines())
        return for_notebook(notes + self._picture_html() + example)

    def _picture_html(self) -> str:
        """What a notebook shows between the summary and the example."""
        return ""
