"""A table as a survey or a spreadsheet exports it: which column has the ids, and which a blank."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..typed import plain_name, read_number
from .roster import Roster, Submission

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_TITLE_ROWS = 20


class Column(NamedTuple):
    """A column of the table, or a level of its index. An empty cell is None."""

    header: str
    cells: list[object]
    is_index: bool


class Table:
    """`submissions` has one for each row that is not empty, and `ids` is the column of the ids."""

    def __init__(self, table: DataFrame, roster: Roster) -> None:
        self._roster = roster
        blanks = (blank for exercise in roster.exercises.values() for blank in exercise.blanks)
        self._names = {plain_name(name): name for name in dict.fromkeys(b.name for b in blanks)}
        # The longest name comes first, so that slope_net_h1 is not taken for net_h1.
        choices = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<![^\W_])(?:{choices})(?![^\W_])")
        columns = _columns_of(table)
        self._require_header(columns)
        self._answers = self._answers_among(columns)
        taken = {id(column) for _, column in self._answers}
        others = [column for column in columns if id(column) not in taken]
        self.ids = max(others or columns, key=self._merit_as_ids)
        self.submissions = []
        for row, label in enumerate(self.ids.cells):
            entries: list[tuple[object, object]] = [
                (name, column.cells[row]) for name, column in self._answers
            ]
            students = [] if label is None else roster.called(label)
            if students or any(cell is not None for _, cell in entries):
                self.submissions.append(Submission(f"row {row + 1}", label, students, entries))

    def messages(self) -> list[str]:
        """What concerns the whole class. A blank with no column costs everybody a mark."""
        found, messages = {name for name, _ in self._answers}, []
        if absent := [name for name in self._names.values() if name not in found]:
            messages.append(f"No column for {', '.join(absent)}, so nobody earns marks there.")
        if self.submissions and not any(each.students for each in self.submissions):
            messages.append("No column holds the ids that the exercises are listed under.")
        return messages

    def _names_in(self, header: object) -> list[str]:
        found = dict.fromkeys(self._pattern.findall(plain_name(header)))
        return [self._names[name] for name in found]

    def _count_named(self, cells: Iterable[object]) -> int:
        return sum(isinstance(cell, str) and bool(self._names_in(cell)) for cell in cells)

    def _require_header(self, columns: Sequence[Column]) -> None:
        named = self._count_named(column.header for column in columns if not column.is_index)
        is_one_piece = len(columns) <= 2 and any(
            len(self._names_in(column.header)) > 2 for column in columns
        )
        if named > len(self._names) / 2 and not is_one_piece:
            return
        problem = f"No column has a blank's name, such as {next(iter(self._names.values()))}."
        for row, cells in zip(range(_MOST_TITLE_ROWS), zip(*(each.cells for each in columns))):
            if self._count_named(cells) > max(named, len(self._names) // 2):
                raise ValueError(
                    f"{problem} The names stand lower down, under a title: give pd.read_csv or "
                    f"pd.read_excel header={row + 1}, or skiprows= for the lines above them."
                )
        if named and not is_one_piece:
            return
        if any(self._count_named(each.cells) >= max(2, len(self._names)) for each in columns):
            raise ValueError(f"{problem} If the names run down a column, turn the table with .T")
        raise ValueError(
            f'{problem} Give pd.read_csv the file\'s separator, as in sep=";", and skiprows= for '
            "any lines above the names. Each question's title must hold its blank's name."
        )

    def _answers_among(self, columns: Sequence[Column]) -> list[tuple[str, Column]]:
        """Each blank's name with its column. A header that is just the name comes first."""
        answers, longer = [], []
        for column in (column for column in columns if not column.is_index):
            # pandas puts .1 after a header that comes twice.
            if name := self._names.get(re.sub(r"\.\d$", "", plain_name(column.header))):
                answers.append((name, column))
            elif self._names_in(column.header) and self._may_hold_answers(column):
                longer.append(column)
        # A header such as "out_h1 = f(net_h1)" is for the blank that has no other column.
        while True:
            taken, claims = {name for name, _ in answers}, dict[str, list[Column]]()
            unplaced = []
            for column in longer:
                free = [name for name in self._names_in(column.header) if name not in taken]
                if len(free) == 1:
                    claims.setdefault(free[0], []).append(column)
                elif free:
                    unplaced.append(column)
            if not claims:
                break
            answers += [(name, _question_among(name, own)) for name, own in claims.items()]
        if unplaced:
            raise ValueError(
                f"The header {unplaced[0].header!r} names several blanks. Rename it to one, "
                'or, if it is several headers, give pd.read_csv the separator, as in sep=";".'
            )
        return answers

    def _may_hold_answers(self, column: Column) -> bool:
        """A graph may have a blank called e or a, and so "E-mail" or "Give a student id" fit."""
        filled = [cell for cell in column.cells if cell is not None]
        if filled and not any(number_in(cell) is not None for cell in filled):
            return False
        different = {each for cell in filled for each in self._roster.called(cell)}
        return len(different) <= max(1, 0.9 * len(filled))

    def _merit_as_ids(self, column: Column) -> tuple[bool, float]:
        """A survey numbers its rows, which may look like ids. But with those no answer is right."""
        right, known, rows = 0, set(), len(column.cells)
        for row, cell in enumerate(column.cells):
            for student in self._roster.called(cell)[:1]:
                known.add(student)
                values = {b.name: b.value for b in self._roster.exercises[student].blanks}
                for name, answers in self._answers:
                    number = number_in(answers.cells[row])
                    if number is not None and name in values:
                        right += abs(number - values[name]) < 0.01
        # Where all have the same exercise, any ids fit. Then the rows' numbers count for less.
        counts_rows = column.cells in (list(range(rows)), list(range(1, rows + 1)))
        fits = right > len(known) * len(self._answers) / 4
        return fits and len(known) > rows / 4, len(known) * (0.5 if counts_rows else 1.0)


def _columns_of(table: DataFrame) -> list[Column]:
    index = table.index.to_frame(index=False, name=list(range(table.index.nlevels)))
    columns = []
    for part, headers in ((index, table.index.names), (table, table.columns)):
        cells = part.astype(object).where(part.notna(), None).to_numpy().T.tolist()
        for header, own in zip(headers, cells):
            columns.append(Column("" if header is None else str(header), own, part is index))
    return columns


def _question_among(name: str, columns: Sequence[Column]) -> Column:
    """A quiz adds columns such as "Points - 1. net_h1", which hold the question's whole header."""
    question = min(columns, key=lambda column: len(column.header))
    for other in columns:
        if question.header.strip() not in other.header:
            raise ValueError(
                f"Both {question.header!r} and {other.header!r} may be the column for {name}. "
                f"Rename the right one to {name}."
            )
    return question


def number_in(cell: object) -> float | None:
    """The number in a cell, or None if it is empty or cannot be read."""
    try:
        return read_number(cell)
    except ValueError:
        return None
