"""This file reads a table as a survey or a spreadsheet exports it.

It must find out which column is for each blank, and which has the ids. A header may be just a
blank's name, or a whole question such as "2. Find out_h1". Time stamps, points and other columns
are passed over.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from ..marking.reading import Entry
from ..typed import number_or_none, plain_name
from .roster import Roster, Student, Submission

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_TITLE_ROWS = 20


@dataclass(eq=False)
class TableColumn:
    """This is a column of the table, or a level of its index. An empty cell is None."""

    header: str
    cells: list[object]
    is_index: bool


class _AnswerColumn(NamedTuple):
    blank_name: str
    column: TableColumn


class _MeritAsIds(NamedTuple):
    """This is how well a column would serve as the ids. The first field counts for the most."""

    makes_answers_right: bool
    students_found: float


class AnswerTable:
    """This is a class's table of answers.

    `ids` is the column of the students' ids. `submissions` has one for each row that is not empty.
    """

    def __init__(self, table: DataFrame, roster: Roster) -> None:
        self._roster = roster
        self._names = roster.blank_names
        # This finds a name that has no letter or digit next to it. The longest names come first,
        # so that slope_net_h1 is not taken for net_h1.
        any_name = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        self._name_pattern = re.compile(rf"(?<![^\W_])(?:{any_name})(?![^\W_])")

        columns = _columns_of(table)
        self._require_names_in_header(columns)
        self._answers = self._answer_columns([each for each in columns if not each.is_index])
        taken = {answers.column for answers in self._answers}
        others = [column for column in columns if column not in taken]
        self.ids = max(others or columns, key=self._merit_as_ids)
        self.submissions = self._submissions()

    def messages(self) -> list[str]:
        """Return the warnings that concern the whole class."""
        messages = []
        found = {answers.blank_name for answers in self._answers}
        missing = [name for name in self._names.values() if name not in found]
        if missing:
            messages.append(f"No column for {', '.join(missing)}, so nobody earns marks there.")
        if self.submissions and not any(each.students for each in self.submissions):
            messages.append("No column holds the ids that the exercises are listed under.")
        return messages

    def _submissions(self) -> list[Submission]:
        submissions = []
        for row, typed_id in enumerate(self.ids.cells):
            entries: list[Entry] = [(name, column.cells[row]) for name, column in self._answers]
            students = [] if typed_id is None else self._roster.students_called(typed_id)
            if students or any(cell is not None for _, cell in entries):
                submissions.append(Submission("row", row + 1, typed_id, students, entries))
        return submissions

    # Is the header where it should be?

    def _require_names_in_header(self, columns: Sequence[TableColumn]) -> None:
        """If the headers lack the blanks' names, raise a ValueError that names the likely cause."""
        named = self._count_with_names(column.header for column in columns if not column.is_index)
        # A file that is read with the wrong separator has its whole first line as one header.
        has_many_names = any(len(self._names_in(column.header)) > 2 for column in columns)
        is_unsplit = len(columns) <= 2 and has_many_names
        if named > len(self._names) / 2 and not is_unsplit:
            return

        problem = f"No column has a blank's name, such as {next(iter(self._names.values()))}."
        top_rows = zip(*(column.cells[:_MOST_TITLE_ROWS] for column in columns))
        for row, cells in enumerate(top_rows):
            if self._count_with_names(cells) > max(named, len(self._names) // 2):
                raise ValueError(
                    f"{problem} The names stand lower down, under a title: give pd.read_csv or "
                    f"pd.read_excel header={row + 1}, or skiprows= for the lines above them."
                )
        if named and not is_unsplit:
            return  # some blanks have no column, and `messages` will say so
        if any(self._count_with_names(each.cells) >= max(2, len(self._names)) for each in columns):
            raise ValueError(f"{problem} If the names run down a column, turn the table with .T")
        raise ValueError(
            f'{problem} Give pd.read_csv the file\'s separator, as in sep=";", and skiprows= for '
            "any lines above the names. Each question's title must hold its blank's name."
        )

    def _count_with_names(self, cells: Iterable[object]) -> int:
        return sum(1 for cell in cells if isinstance(cell, str) and self._names_in(cell))

    def _names_in(self, header: str) -> list[str]:
        """Return the names of the blanks that a header mentions."""
        mentioned = dict.fromkeys(self._name_pattern.findall(plain_name(header)))
        return [self._names[plain] for plain in mentioned]

    # Which column is for which blank?

    def _answer_columns(self, columns: Sequence[TableColumn]) -> list[_AnswerColumn]:
        """Match the blanks with their columns. A header that is just a name goes first."""
        matched = []
        with_longer_headers = []
        for column in columns:
            # pandas puts .1 after a header that comes twice.
            plain = re.sub(r"\.\d$", "", plain_name(column.header))
            if plain in self._names:
                matched.append(_AnswerColumn(self._names[plain], column))
            elif self._names_in(column.header) and self._may_hold_answers(column):
                with_longer_headers.append(column)

        # The header "out_h1 = f(net_h1)" is for out_h1, once net_h1 has a column. Each match may
        # settle further headers in that way, so this goes round until it makes no more.
        while True:
            taken = {answers.blank_name for answers in matched}
            claims: dict[str, list[TableColumn]] = {}
            unclear = []
            for column in with_longer_headers:
                free = [name for name in self._names_in(column.header) if name not in taken]
                if len(free) == 1:
                    claims.setdefault(free[0], []).append(column)
                elif len(free) > 1:
                    unclear.append(column)
            if not claims:
                break
            for name, claimants in claims.items():
                matched.append(_AnswerColumn(name, _question_among(name, claimants)))
        if unclear:
            raise ValueError(
                f"The header {unclear[0].header!r} names several blanks. Rename it to one, "
                'or, if it is several headers, give pd.read_csv the separator, as in sep=";".'
            )
        return matched

    def _may_hold_answers(self, column: TableColumn) -> bool:
        """Say whether a column has numbers that are not ids.

        A graph may have a blank called e or a, which "E-mail" and "Give a student id" mention.
        """
        filled = [cell for cell in column.cells if cell is not None]
        if filled and all(number_or_none(cell) is None for cell in filled):
            return False
        students = {student for cell in filled for student in self._roster.students_called(cell)}
        return len(students) <= max(1, 0.9 * len(filled))

    # Which column has the ids?

    def _merit_as_ids(self, column: TableColumn) -> _MeritAsIds:
        """Try a column as the ids.

        A survey numbers its rows, and those numbers may look like ids. But they give each row the
        wrong student's exercise, for which hardly any of its answers is right.
        """
        students: set[Student] = set()
        right = 0
        for row, cell in enumerate(column.cells):
            matches = self._roster.students_called(cell)
            if matches:
                students.add(matches[0])
                right += self._count_roughly_right(row, matches[0])
        rows = len(column.cells)
        fits = len(students) > rows / 4 and right > len(students) * len(self._answers) / 4

        # Where all have the same exercise, any ids fit. So the rows' own numbers count for less.
        if column.cells in (list(range(rows)), list(range(1, rows + 1))):
            return _MeritAsIds(fits, len(students) / 2)
        return _MeritAsIds(fits, len(students))

    def _count_roughly_right(self, row: int, student: Student) -> int:
        """Count the answers in a row that would be about right, if the row were this student's."""
        values = {blank.name: blank.value for blank in self._roster.exercises[student].blanks}
        count = 0
        for name, column in self._answers:
            number = number_or_none(column.cells[row])
            if number is not None and name in values and abs(number - values[name]) < 0.01:
                count += 1
        return count


def _columns_of(table: DataFrame) -> list[TableColumn]:
    """Return the levels of the table's index, and then its columns."""
    index = table.index.to_frame(index=False, name=list(range(table.index.nlevels)))
    columns = []
    for part, headers in ((index, table.index.names), (table, table.columns)):
        with_none_if_empty = part.astype(object).where(part.notna(), None)
        for header, cells in zip(headers, with_none_if_empty.to_numpy().T.tolist()):
            text = "" if header is None else str(header)
            columns.append(TableColumn(text, cells, is_index=part is index))
    return columns


def _question_among(name: str, columns: Sequence[TableColumn]) -> TableColumn:
    """Return the column of the answers, out of several whose headers mention this blank.

    Beside "1. net_h1", a quiz adds columns such as "Points - 1. net_h1", which repeat its header.
    """
    question = min(columns, key=lambda column: len(column.header))
    for other in columns:
        if question.header.strip() not in other.header:
            raise ValueError(
                f"Both {question.header!r} and {other.header!r} may be the column for {name}. "
                f"Rename the right one to {name}."
            )
    return question
