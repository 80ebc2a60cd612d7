"""The honest lose nothing, a slip costs one mark, and no work earns little, here and in Moodle."""

import classroom
import pytest
import students
from moodle_xml_parser.parser import parse_file

from tinygrad_edu import Value, tutor
from tinygrad_edu.judge.causes import CAUSES


@pytest.fixture(scope="module")
def exercise():
    return tutor.Exercise.random([2, 2, 1], "s1012")


def to_decimals(exercise, count):
    return {blank.name: round(blank.value, count) for blank in exercise.blanks}


def ngs_graph(**options):
    a, b, c = Value(5, "a"), Value(3, "b"), Value(2, "c")
    u = b * c
    v = a + u
    J = 3 * v
    u.label, v.label, J.label = "uvJ"
    return tutor.Exercise.of_graph(J, **options)


@pytest.mark.parametrize("seed", range(6))
def test_a_small_class(seed):
    exercise = students.variant(seed)
    for habits in classroom.HABITS:
        assert exercise.mark(students.work(exercise, habits)), habits
    name, answers = classroom.with_a_slip(exercise, seed)
    assert classroom.lost(exercise, answers) == [name]
    for way, answers in classroom.shirkers(exercise, seed).items():
        assert exercise.mark(answers).score <= 0.25, way


def test_zeros_and_copies_earn_the_forward_pass_only_and_are_told_why(exercise):
    report = exercise.mark(classroom.filled(exercise, delta=0, change=0))
    assert round(31 * report.score) == 10 and "carried" not in report.marks.values()
    assert not report.causes
    assert "No mark for delta_h1" in report.summary and "nothing to work out" in report.summary


def test_three_decimals_are_right_unless_a_mistake_gives_them_too(exercise):
    assert exercise.mark(to_decimals(exercise, 3)).score > 0.8
    mistaken = students.work(exercise, 1, "updated_weights")
    report = exercise.mark({name: round(x, 3) for name, x in mistaken.items()})
    spoiled = [b.name for b in exercise.blanks if abs(mistaken[b.name] - b.value) > 2e-4]
    assert spoiled and all(report.marks[name] != "right" for name in spoiled)


def test_a_zero_is_not_a_rounded_answer():
    exercise = tutor.Exercise.of_graph(Value(0.0004, "x") * Value(1.5, "y"), ask=["gradient"])
    assert exercise.mark({"dL_dy": 0}).marks["dL_dy"] == "wrong"


def test_with_some_blanks_only():
    exercise = tutor.Exercise.random([2, 2, 1], "s1", ask=["delta", "weight"])
    assert all(exercise.mark(students.work(exercise, habits)) for habits in (0, 1, 8))
    assert exercise.mark(classroom.filled(exercise, delta=0)).score == 0
    slipped = students.work(exercise, slip=("delta_o1", lambda x: x + 0.05))
    assert classroom.lost(exercise, slipped) == ["delta_o1"]


def test_on_a_graph():
    exercise = ngs_graph()
    slipped = dict(u=6, v=11, J=33, dJ_dv=4, dJ_da=4, dJ_du=4, dJ_db=8, dJ_dc=12)
    assert classroom.lost(exercise, slipped) == ["dJ_dv"]
    assert exercise.mark(to_decimals(exercise, 4) | {"dJ_db": 9, "dJ_dc": 6}).causes == [
        "own_operand"
    ]
    for number in (0, 1, 7):
        assert exercise.mark(dict.fromkeys(slipped, number)).score == 0


@pytest.mark.parametrize("suffix", [".txt", ".md", ".tex", ".html"])
def test_a_report_is_saved_with_the_students_text_as_text(exercise, tmp_path, suffix):
    typed = r"<script>$\input{x}$[a](b)"
    report = exercise.mark({"net_h1": typed, "net_h2": 123.25})
    text = report.save(tmp_path / f"marks{suffix}").read_text("utf-8")
    assert "123.25" in text.replace("\\", "").replace("{.}", ".") and "script" in text
    live = {".md": "[a](b)", ".tex": r"\input{", ".html": "<script"}
    assert live[suffix] not in text if suffix in live else repr(typed) in text


def in_moodle(exercise, folder):
    """A function from answers to the option that Moodle would pick for each."""
    (question,) = parse_file(tutor.to_moodle(exercise, folder / "quiz.xml"))["cloze"]

    def matches(option, number):
        value, _, tolerance = option.answer.partition(":")
        return value == "*" or abs(number - float(value)) <= float(tolerance)

    return lambda answers: [
        next(option for option in gap.options if matches(option, answers[blank.name]))
        for blank, gap in zip(exercise.blanks, question.gaps, strict=True)
    ]


def test_moodle_takes_what_mark_takes_and_gives_the_right_advice_or_none(exercise, tmp_path):
    graded = in_moodle(exercise, tmp_path)
    for answers in (students.work(exercise, 8), to_decimals(exercise, 3)):
        marks = exercise.mark(answers).marks.values()
        assert all(o.score == 100 for o, mark in zip(graded(answers), marks) if mark == "right")
    for mistake in students.MISTAKES:
        for option in graded(students.work(exercise, 0, mistake)):
            assert "Perhaps" not in option.feedback or CAUSES[mistake] in option.feedback
    text = (tmp_path / "quiz.xml").read_bytes()
    assert 40 * len(text) < 2_000_000 and b"decimal point" in text


def test_moodle_on_a_graph(tmp_path):
    exercise = ngs_graph(ask=["gradient"], formulas=False)
    graded, right = in_moodle(exercise, tmp_path), to_decimals(exercise, 4)
    assert all(option.score == 100 for option in graded(right))
    assert any("its own value" in option.feedback for option in graded(right | {"dJ_dv": 11}))


def test_a_mistake_that_makes_some_deltas_0_is_still_named():
    exercise = students.variant(5)
    answers = students.work(exercise, mistake="softmax_diagonal")
    assert exercise.mark(answers).causes == ["softmax_diagonal"]


@pytest.mark.parametrize("seed", range(4))
def test_the_zeros_behind_a_relu_earn_marks_only_beside_some_work(seed):
    exercise = tutor.Exercise.random([2, 2, 1], seed, "relu")
    for way, answers in classroom.shirkers(exercise, seed).items():
        assert exercise.mark(answers).score <= 0.25, way
    zeros = {blank.name: 0 for blank in exercise.blanks if blank.value == 0}
    for answers in (zeros, classroom.filled(exercise, delta=0, change=0)):
        assert {exercise.mark(answers).marks[name] for name in zeros} == {"right"}
