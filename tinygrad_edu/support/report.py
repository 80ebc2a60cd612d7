"""Every report has a verdict and a table, and prints as text or, in a notebook, as HTML."""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import Any

MOST_ROWS_SHOWN = 60


class Report:
    """A report has a table of findings, and a summary. It counts as true when it is `ok`.

    `rows` has every row of the table, under the headings in `columns`. Printing shows 60 rows at
    most, and prefers those at fault, whose positions are in `flagged`.
    """

    def __init__(
        self,
        ok: bool,
        summary: str,
        columns: Sequence[str] = (),
        rows: Sequence[Sequence[Any]] = (),  # a cell is text or a number, by its column
        flagged: Sequence[int] = (),
    ) -> None:
        self.ok = bool(ok)
        self.summary = summary
        self.columns = columns
        self.rows = rows
        self.flagged = flagged

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        table, left_out = self._shown()
        if not table:
            return self.summary
        widths = [max(map(len, column)) for column in zip(*table)]
        table.insert(1, ["-" * width for width in widths])
        are_numbers = [isinstance(cell, (int, float)) for cell in self.rows[0]]
        lines = []
        for row in table:
            cells = [
                cell.rjust(width) if is_number else cell.ljust(width)
                for cell, width, is_number in zip(row, widths, are_numbers)
            ]
            lines.append("  ".join(cells).rstrip())
        return "\n".join([*lines, *left_out, self.summary])

    def _repr_html_(self) -> str:
        table, left_out = self._shown()
        rows = ""
        for position, row in enumerate(table):
            tag = "th" if position == 0 else "td"
            cells = "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            rows += f"<tr>{cells}</tr>"
        notes = [*left_out, *self.summary.splitlines()]
        paragraphs = "".join(f"<p>{html.escape(note)}</p>" for note in notes)
        return for_notebook(f"<table>{rows}</table>{paragraphs}")

    def _shown(self) -> tuple[list[list[str]], list[str]]:
        """Return the header and the rows to show, as text, and a line on any that are left out."""
        if len(self.rows) == 0:
            return [], []
        chosen = set(self.flagged[:MOST_ROWS_SHOWN])
        for position in range(len(self.rows)):  # the first rows fill any room that is left
            if len(chosen) == MOST_ROWS_SHOWN:
                break
            chosen.add(position)
        table = [list(self.columns)]
        table += [[_as_text(cell) for cell in self.rows[position]] for position in sorted(chosen)]
        hidden = len(self.rows) - len(chosen)
        if hidden == 0:
            return table, []
        return table, [f"... and {hidden:,} more rows, in .rows"]


def for_notebook(fragment: str) -> str:
    """Wrap HTML so that a notebook's MathJax leaves `$…$` and the like as they are typed."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{fragment}</div>'


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell + 0.0:.10g}"  # adding 0 turns −0 into 0
    return str(cell)
