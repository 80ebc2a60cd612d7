"""Collecting a class's answers from files and tables, and handing back feedback."""

import io
import json
import random
import sys

import pandas as pd
import pytest
import students

import tinygrad_edu as tg
from tinygrad_edu import tutor
from tinygrad_edu.tutor.homework.collecting.answer_file import file_header
from tinygrad_edu.tutor.homework.collecting.feedback import file_names
from tinygrad_edu.tutor.homework.exercise import questions_of

pytestmark = pytest.mark.filterwarnings("error")
EXERCISES = {s: tutor.Exercise.random([2, 2, 1], s) for s in ("s1012", "s1017", "s1020")}
ROWS = {
    student: students.work(exercise, mistake=mistake)
    for (student, exercise), mistake in zip(EXERCISES.items(), (None, "sign", "missing_rate"))
}
SCORES = {student: EXERCISES[student].mark(row).score for student, row in ROWS.items()}


def hand_in(path, exercise, answers, **more):
    typed = {name: str(answer) for name, answer in answers.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        json.dumps(
            file_header(questions_of(exercise), exercise.variant) | {"answers": typed} | more
        )
    )


def table_of(rows):
    return pd.DataFrame(rows.values(), index=list(rows))


def as_exported(table, above="", sep=",", **options):
    return pd.read_csv(io.StringIO(above + table.to_csv(index=False, sep=sep)), **options)


def test_a_folder_is_marked_and_each_other_file_is_named(tmp_path):
    folder, own = tmp_path / "in", EXERCISES["s1012"]
    hand_in(folder / "Ada L_77_assignsubmission_file" / "homework.txt", own, ROWS["s1012"])
    hand_in(folder / "draft.json", own, {"net_h1": 1})
    hand_in(folder / "s1020.json", EXERCISES["s1017"], ROWS["s1017"])
    hand_in(folder / "stranger.json", tutor.Exercise.random([2, 1], "x9"), {})
    hand_in(folder / "later.json", own, {}, version=99)
    others = {
        "cut.json": (folder / "draft.json").read_bytes()[:-9],
        "photo.jpg": b"\xff\xd8\xff\xe0",
        "list.json": b"[1]",
        "deep.json": b"[" * 100_000,
        "bare.json": json.dumps(file_header(questions_of(own), own.variant)).encode(),
    }
    for name, content in others.items():
        (folder / name).write_bytes(content)
    with pytest.warns(UserWarning) as caught:
        marks = tutor.mark_class(EXERCISES, folder, tmp_path / "back")
    for name in (*others, "draft.json", "stranger.json", "later.json"):
        assert name in str(caught[0].message)
    assert marks.score.dropna().to_dict() == {"s1012": 1, "s1017": SCORES["s1017"]}
    assert marks.notes["s1020"] == "No answers were found."
    pages = {page.stem: page.read_text("utf-8") for page in (tmp_path / "back").iterdir()}
    assert "31 of 31" in pages["s1012"] and "sign" in pages["s1017"]
    assert "No answers were found" in pages["s1020"]


def test_a_file_of_another_week_or_of_a_classmate_gets_no_score(tmp_path):
    hand_in(tmp_path / "a", tutor.Exercise.random([2, 2, 1], "s1012", lr=0.1), {"net_h1": 1})
    hand_in(tmp_path / "b", EXERCISES["s1020"], {"net_h1": 1}, name="S1017")
    with pytest.warns(UserWarning, match=r"s1012: .*other givens.*\ns1017: .*variant of s1020"):
        assert tutor.mark_class(EXERCISES, tmp_path).score.isna().all()


def test_students_who_share_an_exercise_are_told_apart_by_name(tmp_path):
    shared = tutor.Exercise(tg.nn.MLP(1, [1], seed=0), [1], [0])
    right = {blank.name: blank.value for blank in shared.blanks}
    hand_in(tmp_path / "one.json", shared, right, name="ada")
    hand_in(tmp_path / "bo_17_answers.json", shared, {})
    hand_in(tmp_path / "three.json", shared, right)
    with pytest.warns(UserWarning, match=r"three\.json.*put the id in the file's name"):
        marks = tutor.mark_class({"Ada": shared, "Bo": shared}, tmp_path)
    assert marks.score.to_dict() == {"Ada": 1, "Bo": 0}


@pytest.mark.parametrize("copied", ["s1012", "s1020"])
def test_a_copied_row_gets_no_score_and_its_author_does(copied, tmp_path):
    with pytest.warns(UserWarning, match=f"s1017: .*variant of {copied}"):
        marks = tutor.mark_class(EXERCISES, table_of(ROWS | {"s1017": ROWS[copied]}), tmp_path)
    assert marks.score.dropna().to_dict() == {s: SCORES[s] for s in ("s1012", "s1020")}
    assert copied not in (tmp_path / "s1017.html").read_text("utf-8")


def test_exercises_rebuilt_from_ids_that_lost_their_zeros_give_no_scores():
    rows = {s: students.work(tutor.Exercise.random([2, 2, 1], s)) for s in ("00123", "00456")}
    table = as_exported(table_of(rows).reset_index(), index_col=0)
    rebuilt = {student: tutor.Exercise.random([2, 2, 1], student) for student in table.index}
    with pytest.warns(UserWarning, match="123: .*other givens.*zeros"):
        assert tutor.mark_class(rebuilt, table).score.isna().all()


def test_mistakes_and_guesses_are_not_taken_for_other_givens():
    choose, rows = random.Random(0), {}
    for mistake in ("forgotten_bias", "missing_input", "transposed"):
        answers = students.work(EXERCISES["s1012"], mistake=mistake)
        rows[mistake] = {k: -x if k.startswith("new") else x for k, x in answers.items()}
    rows["guess"] = {name: round(choose.uniform(-1, 1), 4) for name in ROWS["s1012"]}
    rows["zeros"] = dict.fromkeys(ROWS["s1012"], 0)
    exercises = EXERCISES | dict.fromkeys(rows, EXERCISES["s1012"])
    assert tutor.mark_class(exercises, table_of(ROWS | rows)).score.notna().all()


def test_one_misread_given_is_a_slip_even_if_a_classmate_has_it():
    def exercise(*numbers):
        x, y, z = (tg.Value(number, label=name) for number, name in zip(numbers, "xyz"))
        return tutor.Exercise.of_graph((x + y) * z * z)

    exercises = {"own": exercise(2, 5, 3), "other": exercise(2, 5, -3)}
    row = {blank.name: blank.value for blank in exercises["other"].blanks}
    marks = tutor.mark_class(exercises, table_of({"own": row, "other": row}))
    assert 0 < marks.score["own"] < marks.score["other"] == 1


def google_quiz():
    columns = {"Timestamp": "2027/01/02 9:15:02 AM CET", "Username": "a@b.edu"}
    columns |= {"Total score": "0.00 / 0", "Your student id": list(ROWS)}
    for number, (name, answers) in enumerate(table_of(ROWS).items(), 1):
        title = f"{number}. {name}"
        columns |= {title: list(answers), f"{title} [Score]": "-- / 0", f"{title} [Feedback]": ""}
    return pd.DataFrame(columns)


def microsoft_quiz(ids=tuple(ROWS)):
    columns = {"ID": [1, 2, 3], "Start time": "1/2/27 9:15:02", "Email": "anonymous", "Name": ""}
    for name, answers in table_of(ROWS).items():
        title = f"What is {name}, from net_h1?" if name == "out_h1" else f"What is {name}?\xa0"
        columns |= {f"Points - {title}": 0, title: list(answers), f"Feedback - {title}": ""}
    return pd.DataFrame(columns | {"Student number": ids})


@pytest.mark.parametrize("export", [google_quiz, microsoft_quiz])
@pytest.mark.parametrize("options", [{}, {"dtype": str}, {"index_col": 0}])
def test_a_surveys_export_gives_the_clean_result(export, options):
    assert tutor.mark_class(EXERCISES, as_exported(export(), **options)).score.to_dict() == SCORES


def test_a_surveys_own_numbering_is_not_taken_for_the_ids():
    exercises = dict(zip((3, 1, 2), EXERCISES.values()))
    marks = tutor.mark_class(exercises, as_exported(microsoft_quiz([3, 1, 2])))
    assert marks.score.to_dict() == dict(zip((3, 1, 2), SCORES.values()))


@pytest.mark.parametrize("title", ["Homework 3\n\n", "Homework 3" + "," * 31 + "\n"])
def test_a_title_above_the_header_is_named_with_its_cure(title):
    table = table_of(ROWS).reset_index()
    with pytest.raises(ValueError, match=r"under a title.*header=1"):
        tutor.mark_class(EXERCISES, as_exported(table, title))
    marks = tutor.mark_class(EXERCISES, as_exported(table, title, header=1))
    assert marks.score.to_dict() == SCORES


def test_a_blank_with_answers_that_disagree_earns_nothing_however_many_there_are():
    exercise = EXERCISES["s1012"]
    name, right = exercise.blanks[0].name, exercise.blanks[0].value
    for answers in ([1, right], [1, 2, right], [right, 1, right]):
        report = exercise.mark(pd.Series(answers, index=[name] * len(answers)))
        assert report.marks[name] == "blank" and "given twice" in report.notes[0]
    assert exercise.mark(pd.Series([right, right], index=[name] * 2)).marks[name] == "right"


def test_a_class_list_that_holds_no_exercises_is_refused(tmp_path):
    with pytest.raises(TypeError, match="their Exercise, but 's1' has a str"):
        tutor.mark_class({"s1": "Ada"}, tmp_path)


def test_what_cannot_be_marked_at_all_is_an_error_that_names_the_cause(tmp_path):
    table = table_of(ROWS)
    (tmp_path / "answers.csv").touch()
    twice = table.rename(columns={"E_p": "7. E_p"}).assign(**{"E_p again": 1})
    for answers, error, cause in [
        (as_exported(table, sep=";"), ValueError, 'sep=";"'),
        (table.T, ValueError, r"with \.T"),
        (twice, ValueError, "Rename the right one to E_p"),
        (tmp_path / "answers.csv", TypeError, "read_csv"),
        (tmp_path / "lost", FileNotFoundError, "no folder"),
    ]:
        with pytest.raises(error, match=cause):
            tutor.mark_class(EXERCISES, answers)


def test_students_text_stays_text(tmp_path):
    rows = ROWS | {"=HYPERLINK(A1)": {"net_h1": 1}}
    rows["s1012"] = rows["s1012"] | {"E_p": "<script>alert(1)</script> $x$"}
    with pytest.warns(UserWarning):
        marks = tutor.mark_class(EXERCISES, table_of(rows), tmp_path)
    assert marks.index[-1] == "'=HYPERLINK(A1)"
    page = (tmp_path / "s1012.html").read_text("utf-8")
    assert "&lt;script&gt;alert(1)&lt;/script&gt; $x$" in page and "<script>alert" not in page


def test_each_id_gets_a_file_of_its_own_inside_the_folder():
    ids = ["Ada", "ada", "../x", "..", "/x", "a/b", "a_b", "a\\b", "C:x", "NUL", "", 7, "7"]
    ids += ["\u00e9", "e\u0301", "字" * 300, "字" * 301]
    names = list(file_names(ids).values())
    assert len({name.casefold() for name in names}) == len(ids) and "NUL.html" not in names
    for name in names:
        assert len(name.encode()) < 256 and name[0] != "." and not set(name) & set("/\\:")


def test_without_pandas_it_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="mark_class needs pandas: run pip install pandas"):
        tutor.mark_class({}, tmp_path)
