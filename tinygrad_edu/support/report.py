"""The base of every report: a verdict, and a table as text or as HTML."""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import Any

MOST_ROWS_SHOWN = 60


class Report:
    """A table of findings and a summary. It is truthy when `ok`.

    `rows` holds every row. Printing shows `MOST_ROWS_SHOWN` at most, those in `flagged` first.
    """

    def __init__(
        self,
        ok: bool,
        summary: str,
        columns: Sequence[str] = (),
        rows: Sequence[Sequence[Any]] = (),
        flagged: Sequence[int] = (),
    ) -> None:
        self.ok, self.summary = bool(ok), summary
        self.columns, self.rows, self.flagged = columns, rows, flagged

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        table, left_out = self._shown()
        widths = [max(map(len, column)) for column in zip(*table)]
        if table:
            table.insert(1, ["-" * width for width in widths])
        numeric = [isinstance(cell, (int, float)) for cell in self.rows[0]] if table else []
        lines = [
            "  ".join(
                cell.rjust(width) if right else cell.ljust(width)
                for cell, width, right in zip(row, widths, numeric)
            ).rstrip()
            for row in table
        ]
        return "\n".join([*lines, *left_out, self.summary])

    def _repr_html_(self) -> str:
        table, left_out = self._shown()
        rows = "".join(
            "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"
            for row, tag in zip(table, ["th", *["td"] * len(table)])
        )
        notes = [*left_out, *self.summary.splitlines()]
        paragraphs = "".join(f"<p>{html.escape(note)}</p>" for note in notes)
        return for_notebook(f"<table>{rows}</table>{paragraphs}")

    def _shown(self) -> tuple[list[list[str]], list[str]]:
        """The header and the chosen rows as text, and a line on what was left out."""
        if not len(self.rows):
            return [], []
        wanted = [*self.flagged[:MOST_ROWS_SHOWN], *range(min(len(self.rows), MOST_ROWS_SHOWN))]
        chosen = sorted(list(dict.fromkeys(wanted))[:MOST_ROWS_SHOWN])
        table = [list(self.columns)] + [[_cell(cell) for cell in self.rows[i]] for i in chosen]
        hidden = len(self.rows) - len(chosen)
        return table, [f"... and {hidden:,} more rows, in .rows"] if hidden else []


def for_notebook(fragment: str) -> str:
    """HTML in which a notebook's MathJax leaves `$…$` and the like as they are typed."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{fragment}</div>'


def _cell(content: Any) -> str:
    return f"{content + 0.0:.10g}" if isinstance(content, float) else str(content)
