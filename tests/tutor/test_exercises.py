"""Exercises on paper: variants, marking, spreadsheets, sheets and Moodle."""

import base64
import datetime
import io
import pickle
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import students
from helpers import LABELS
from moodle_xml_parser.parser import parse_file

from tinygrad_edu import delta, losses, nn, tutor
from tinygrad_edu.judge.causes import CAUSES
from tinygrad_edu.tutor.homework.exercise import questions_of
from tinygrad_edu.tutor.homework.online.answer_ranges import answer_ranges
from tinygrad_edu.tutor.homework.typed import read_number


@pytest.fixture(scope="module")
def exercise():
    return tutor.Exercise.random([2, 2, 1], "s1042")


def exact(exercise):
    return {blank.name: blank.value for blank in exercise.blanks}


@pytest.mark.parametrize("start", range(0, 120, 30))
def test_simulated_students_are_marked_fairly(start):
    """The tutor's benchmark runs the same on 3,000 variants."""
    assert not [(seed, x) for seed in range(start, start + 30) for x in students.trial(seed)]


@pytest.mark.parametrize("seed", [880, 1054, 1516])
def test_what_follows_from_a_slips_hidden_digits_or_from_its_sign_is_carried(seed):
    assert not list(students.trial(seed))


def test_a_seed_gives_the_same_variant_in_every_release():
    found = [students.variant(seed) for seed in range(6)]
    assert [(e.x, e.d, round(sum(p.data for p in e.model.parameters()), 1)) for e in found] == [
        ([-0.5, 1.5], [0.0], 1.0),
        ([-2.0, 1.2], [1.0, 1.0], -4.0),
        ([0.5, -1.0, -0.5], [-1.0, 0.5], 2.5),
        ([-1.5, -1.0], [0.0], -6.0),
        ([-1.5, -1.5], [1.0, 0.0, 0.0], 1.0),
        ([-2.0, -0.5], [1], 2.0),
    ]
    same = [tutor.Exercise.random([2, 2, 1], seed) for seed in (7, 7.0, "7", np.int64(7), " 7")]
    assert all(each.blanks == same[0].blanks for each in same)
    assert pickle.loads(pickle.dumps(same[0])).blanks == same[0].blanks


def test_mazurs_numbers_and_the_places_of_the_blanks(mazur):
    exercise = tutor.Exercise(*mazur, notation="ng")
    values = {(blank.kind, blank.place): blank.value for blank in exercise.blanks}
    assert values["error", ()] == pytest.approx(0.298371109)
    assert values["change", (1, 0, 0)] == pytest.approx(0.082167041)
    assert values["delta", (1, 0)] == values["change", (1, 0, None)] == pytest.approx(0.138498562)
    assert values["weight", (0, 0, 1)] == pytest.approx(0.19956143)
    assert all(re.fullmatch(r"\w+", blank.name, re.ASCII) for blank in exercise.blanks)


@pytest.mark.parametrize(
    ("output", "loss"),
    [("linear", losses.hinge), ("linear", losses.binary_cross_entropy), ("softmax", losses.mse)],
)
def test_the_other_losses(output, loss):
    exercise = tutor.Exercise.random([2, 2, 2], 0, output=output, loss=loss)
    changes = delta.backprop(exercise.model, exercise.x, exercise.d, loss=loss).changes
    assert exact(exercise)["dw_h1_i2"] == pytest.approx(changes["layers.0.weight"][0, 1], 1e-14, 0)
    assert exercise.mark({k: round(x, 4) for k, x in exact(exercise).items()})
    assert not exercise.hidden_mistakes()


def test_a_recurrent_net_can_be_an_exercise():
    exercise = tutor.Exercise(nn.RNN(1, 2, seed=0), [[1], [0.5]], np.ones((2, 2)))
    assert exercise.mark(exact(exercise)) and "<svg" in exercise.sheet().to_html()


def test_the_key_says_which_mistakes_a_teachers_numbers_hide(mazur):
    assert "updated_weights" in tutor.Exercise(*mazur, decimals=2).key().to_text()


def test_right_is_within_one_unit_and_blanks_earn_nothing(exercise):
    answers, last = exact(exercise), exercise.blanks[-1].name
    for off, mark in ((0.00009, "right"), (0.0003, "wrong")):
        assert exercise.mark(answers | {last: answers[last] + off}).marks[last] == mark
    report = exercise.mark({last: answers[last]})
    assert (report.score, report.ok, report.marks["E_p"]) == (1 / 31, False, "blank")
    with pytest.raises(ValueError, match=r"'net_hl'.*Is it net_h"):
        exercise.mark({"net_hl": 1})


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        *(
            (text, -0.25)
            for text in ("-0,25", "−0.25", " - .25 ", "-1/4", "–¼", "-2.5E-01", "=-1/4")
        ),
        *(
            (text, -0.25)
            for text in ("'-0.25", "-0.250 0", "-2,5×10⁻¹", "\u200e-0.25\xa0", "－０.２５")
        ),
        *((text, 1234.5) for text in ("1,234.5", "1.234,5", "1 234,5", np.float32(1234.5))),
        *((empty, None) for empty in ("", " ", None, np.nan, pd.NA, "-")),
    ],
)
def test_numbers_as_people_type_them(cell, number):
    assert read_number(cell) == number


@pytest.mark.parametrize(
    "cell",
    [
        "1 1/4",
        "1¼",
        "0.1 0.2",
        "0.1, 0.2",
        "5%",
        "(0.5)",
        "1/0",
        "2²",
        "1 2",
        "inf",
        pytest.param(10**400, id="huge"),
        True,
        datetime.date(2027, 1, 4),
    ],
)
def test_what_is_ambiguous_is_not_guessed(cell):
    with pytest.raises(ValueError):
        read_number(cell)


def a_class(ids):
    exercises = {student: tutor.Exercise.random([2, 2, 1], student) for student in ids}
    mistakes = [None, "sign", "missing_input"]
    rows = [students.work(exercises[student], mistake=m) for student, m in zip(ids, mistakes)]
    return exercises, pd.DataFrame(rows, index=ids)


@pytest.mark.filterwarnings("error")
def test_a_class_as_a_spreadsheet_saves_it():
    exercises, table = a_class(["007", "1042", "99"])
    clean = tutor.mark_class(exercises, table)
    assert list(clean) == ["score", "causes"] and clean["score"].iloc[0] == 1
    assert clean["causes"].tolist() == [[], ["sign"], ["missing_input"]]
    text = table.rename(columns=lambda name: f" {name.upper()}").to_csv(sep=";", decimal=",")
    saved = pd.read_csv(
        io.StringIO(text.replace("-", "−").replace("\n", ";\n")), sep=";", index_col=0
    )
    for each in (saved, saved.set_axis(saved.index.astype(float))):
        assert tutor.mark_class(exercises, each).to_numpy().tolist() == clean.to_numpy().tolist()


def test_nothing_is_dropped_in_silence():
    exercises, table = a_class(["Ada", "Bo", "Cy"])
    table = (
        table.astype(object).rename(index={"Ada": "ada ", "Cy": "Di"}).assign(extra=[1, None, 1])
    )
    table.loc["Bo", "E_p"] = "0.1 or 0.2"
    with pytest.warns(UserWarning, match=r"(?s)Bo: E_p.*Di: .*No answers from: Cy"):
        result = tutor.mark_class(exercises, table)
    assert result["score"].iloc[0] == 1 and result.loc["Bo", "causes"] == ["sign"]
    assert np.isnan(result.loc["Di", "score"]) and "E_p" in result.loc["Bo", "notes"]


@pytest.mark.parametrize("seed", range(6))
def test_the_sheet_holds_no_answer_and_the_key_holds_all(seed):
    exercise = students.variant(seed)
    for form in ("to_text", "to_markdown", "to_latex", "to_html"):
        sheet, key = (getattr(each, form)() for each in (exercise.sheet(), exercise.key()))
        figures = [f"{abs(blank.value):.4f}" for blank in exercise.blanks]
        assert all(figure in key for figure in figures)
        assert not re.search(r"\d\.\d{3}", sheet.replace("www.w3.org", ""))
    assert all(blank.name in exercise.sheet().to_text() for blank in exercise.blanks)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("notation", students.NOTATIONS)
def test_a_small_sheet_fits_two_pages_of_latex(tmp_path, notation):
    exercise = tutor.Exercise.random([2, 2, 1], " ".join(LABELS[:6]), notation=notation)
    for document in (exercise.sheet(), exercise.key()):
        command = ["pdflatex", "-halt-on-error", document.save(tmp_path / "sheet.tex")]
        log = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
        assert re.search(rb"\([12] page", log.replace(b"\n", b""))


@pytest.mark.parametrize("seed", range(12))
def test_moodle_accepts_honest_rounding_and_refuses_the_known_mistakes(tmp_path, seed):
    exercise = students.variant(seed)
    path = tutor.to_moodle({"<b>{1:MC:=a}&": exercise, 2: exercise}, tmp_path / "quiz.xml")
    question, _ = parse_file(path)["cloze"]
    assert len(question.gaps) == len(exercise.blanks) and "<b>{1:MC:=a}&" in question.name
    root = ElementTree.parse(path).getroot()
    assert root[0].get("type") == "category"
    assert base64.b64decode(root.find(".//file").text).startswith(b"\x89PNG")

    def graded(answers):
        for blank, gap in zip(exercise.blanks, question.gaps):
            for option in gap.options:
                value, _, tolerance = option.answer.partition(":")
                if value == "*" or abs(answers[blank.name] - float(value)) <= float(tolerance):
                    yield option
                    break

    honest = [students.work(exercise, habits) for habits in range(8)]
    assert all(option.score == 100 for answers in honest for option in graded(answers))
    for mistake in students.MISTAKES:
        if (answers := students.work(exercise, 0, mistake)) != honest[0]:
            what = CAUSES[mistake]
            assert any(o.score == 0 and what in o.feedback for o in graded(answers)), mistake


def test_a_half_may_be_rounded_either_way_where_nothing_is_carried():
    # To the even digit, 0.125 and 0.375 go opposite ways. As taught at school, both go up.
    model = nn.MLP(1, [2, 1], "linear", "linear")
    weights = [[0.25], [0.75]], [0, 0], [[8, 8]], [0]
    model.load_state_dict(dict(zip(model.state_dict(), weights)))
    exercise = tutor.Exercise(model, [0.5], [3], decimals=2)
    ranges = answer_ranges(questions_of(exercise).solutions)
    out = next(r.right for b, r in zip(exercise.blanks, ranges) if b.name == "out_o1")
    assert abs(8 * (0.13 + 0.38) - out.value) <= out.tolerance


def test_one_slip_is_not_taken_for_a_scaled_array():
    model = nn.MLP(2, [1], output="sigmoid", seed=0)
    exercise = tutor.Exercise(model, [1, 0.001], [1], decimals=2)
    report = exercise.mark(students.work(exercise, slip=("dw_o1_i1", lambda x: x + 0.37)))
    assert (report.marks["dw_o1_i1"], report.causes) == ("wrong", [])


def test_a_lost_column_or_a_misread_header_is_named(exercise):
    answers = pd.DataFrame([exact(exercise)], index=["ana"])
    with pytest.warns(UserWarning, match="No column for E_p, so"):
        marks = tutor.mark_class({"ana": exercise}, answers.drop(columns="E_p"))
    assert marks.score.tolist() == [30 / 31]
    with pytest.raises(ValueError, match=r'No column has a blank.*sep=";"'):
        tutor.mark_class({"ana": exercise}, pd.DataFrame(index=["ana;0.5;0.25"]))


def test_too_few_decimals_are_told_from_a_mistake(exercise):
    report = exercise.mark({name: round(x, 2) for name, x in exact(exercise).items()})
    assert "would be right to fewer decimals. The sheet asks for 4." in report.summary


def test_a_sheet_spells_the_students_name_and_says_which_log(exercise):
    sheet = tutor.Exercise.random([1, 1], "Søren O’Neil-Erdős", loss=losses.log_loss).sheet()
    assert r"S\o{}ren\ O{'}Neil{-}Erd\H{o}s" in sheet.to_latex()
    assert "natural logarithm" in sheet.to_text()
    assert "logarithm" not in exercise.sheet().to_text()
