"""This file finds the blank that each of a student's answers is for, and the number in it."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ....support.tables import Array
from ..setting.blanks import Blank
from ..typed import plain_name, read_number

Entry = tuple[object, object]  # a blank's name and its answer, both as they were typed


class ReadingNote(NamedTuple):
    """This tells the student how their answer in the blank `at` was read."""

    at: int
    text: str
    matters_only_if_wrong: bool = False


class ReadAnswers(NamedTuple):
    """This is what was read from one student's entries."""

    answers: Array  # a number for each blank, or NaN
    notes: list[ReadingNote]
    unknown_names: list[str]  # a message for each name that no blank has


def read_answers(blanks: Sequence[Blank], entries: Iterable[Entry]) -> ReadAnswers:
    """Read the entries. Its twin on the page is `readAnswers` in show/pages/answer/marker.js."""
    positions = {plain_name(blank.name): at for at, blank in enumerate(blanks)}
    read = ReadAnswers(np.full(len(blanks), np.nan), [], [])
    first_numbers: dict[int, float] = {}  # a table may have several columns for one blank
    for name, typed in entries:
        at = positions.get(plain_name(name))
        if at is None:
            if not _is_empty(typed):
                read.unknown_names.append(_no_such_blank(name, blanks, positions))
            continue

        blank = blanks[at]
        try:
            number = read_number(typed)
        except ValueError as error:
            read.notes.append(ReadingNote(at, f"{blank.name} is left unmarked: {error}."))
            continue
        if number is None:
            continue

        if _may_be_thousands(typed):
            if abs(1000 * number - blank.value) < abs(number - blank.value):
                number *= 1000
            text = f"{blank.name}: {typed!r} is read as {number:g}."
            read.notes.append(ReadingNote(at, text, matters_only_if_wrong=True))

        if at not in first_numbers:
            first_numbers[at] = read.answers[at] = number
        elif number != first_numbers[at]:
            read.answers[at] = np.nan
            twice = f"it is given twice, as {first_numbers[at]:g} and as {number:g}"
            read.notes.append(ReadingNote(at, f"{blank.name} is left unmarked: {twice}."))
    return read


def _is_empty(typed: object) -> bool:
    try:
        return read_number(typed) is None
    except ValueError:
        return False


def _may_be_thousands(typed: object) -> bool:
    """Say whether this is like `1,234`, which is 1.234 in some countries and 1234 in others."""
    return isinstance(typed, str) and bool(re.fullmatch(r"\s*\D?[1-9]\d{0,2},\d{3}\s*", typed))


def _no_such_blank(name: object, blanks: Sequence[Blank], positions: Mapping[str, int]) -> str:
    message = f"No blank is named {name!r}."
    nearest = difflib.get_close_matches(plain_name(name), positions, 1)
    if nearest:
        message += f" Is it {blanks[positions[nearest[0]]].name}?"
    return message
