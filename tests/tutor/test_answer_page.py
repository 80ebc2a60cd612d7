"""The page that a student answers on, as the form and as the practice page."""

import json
import random
import re

import numpy as np
import pytest
import students
from browsers import HALL, PHONE
from helpers import ROOT

import tinygrad_edu as tg
from tinygrad_edu import nn, ops, tutor
from tinygrad_edu.sheet.cells import Sheet
from tinygrad_edu.sheet.expressions import OpCall
from tinygrad_edu.show.pages.answer.sheet_script import SheetScript
from tinygrad_edu.tutor.homework.collecting.answer_file import file_header
from tinygrad_edu.tutor.homework.exercise import questions_of
from tinygrad_edu.tutor.homework.marking.report import mark_for
from tinygrad_edu.tutor.homework.marking.rules import verdicts_for
from tinygrad_edu.tutor.homework.typed import read_number

TYPED = {
    **{"0.25": 0.25, "=0.25": 0.25, "≈ ,25": 0.25, "−0,25": -0.25, "– 0.25": -0.25, "'1.": 1},
    **{"-2.79 x 10^-2": -0.0279, "2,5×10⁻¹": 0.25, "3*10^(2)": 300, "1E-3": 0.001, "１２": 12},
    **{" 1 / 4 ": 0.25, "¼": 0.25, "1/-4": -0.25, "1,234.5": 1234.5, "1.234,5": 1234.5},
    **{"1 234,5": 1234.5, "0.123 4": 0.1234, "\u200e0.5\u00a0": 0.5, "1,234": 1.234},
    **dict.fromkeys(["10²", "2²", "1 2", "1 1/4", "1¼", "1/0", "1/2/3", "0.o5", "1e999", "--1"]),
    **dict.fromkeys(["", "-", "?", "nan", "inf", "0x10", "1_0", "50%", "1.2.3", "٣", "<b>"]),
}
VERDICTS = """(sheets) => sheets.map((texts) =>
  verdictsFor(markedSheet, readAnswers(markedSheet, texts)).join())"""


@pytest.fixture(scope="module")
def exercise():
    return tutor.Exercise.random([2, 2, 1], "s1042")


def box(name):
    return f"[name={name}]"


def verdict(name):
    return f".blank:has([name={name}]) .verdict"


def count_of(page, selector):
    return page.evaluate("(selector) => document.querySelectorAll(selector).length", selector)


def fill(page, answers):
    page.evaluate(
        """(answers) => Object.entries(answers).forEach(([name, x]) => {
          const [box] = document.getElementsByName(name);
          box.value = x;
          box.dispatchEvent(new Event("input"));
        })""",
        answers,
    )


def worked_on(exercise, slips, decimals=4):
    """Answers by name. Each slip takes a blank's result to what is written in its place."""
    answers = np.full(len(exercise.blanks), np.nan)
    for at, blank in enumerate(exercise.blanks):
        if blank.name in slips:
            answers[at] = slips[blank.name](
                questions_of(exercise).solutions.worked_from(answers)[at]
            )
    results = np.where(
        np.isnan(answers), questions_of(exercise).solutions.worked_from(answers), answers
    )
    return {b.name: round(x, decimals) for b, x in zip(exercise.blanks, results.tolist())}


def sheets_of(exercise, count):
    """Typed answers with slips, known mistakes, zeros, gaps and too few decimals, all mixed."""
    choose, names = random.Random(0), [blank.name for blank in exercise.blanks]
    slips = [lambda x: -x, lambda x: 0, lambda x: 1, lambda x: 1e-4, lambda x: x + 3e-4, abs]
    mistaken = [
        dict(zip(names, row)) for _, row in questions_of(exercise).solutions.mistaken.values()
    ]
    for _ in range(count):
        chosen = choose.sample(names, choose.choice([0, 1, 1, 2, 3]))
        answers = worked_on(exercise, {name: choose.choice(slips) for name in chosen}, 12)
        if mistaken and choose.random() < 0.25:
            answers = choose.choice(mistaken)
        form, gaps = choose.choice([".4f", ".4f", ".3f", ".8f"]), choose.choice([0, 0, 0.2])
        numbers = np.nan_to_num([answers[name] for name in names], posinf=9, neginf=-9)
        yield ["" if choose.random() < gaps else format(x, form) for x in numbers]
    for numbers in (
        np.zeros(len(names)),
        questions_of(exercise).solutions.from_zeros,
    ):  # no work at all
        yield [format(x, ".4f") for x in np.nan_to_num(numbers, posinf=9, neginf=-9)]


def on_a_graph(**options):
    x, y, z = tg.Value(1.5, "x"), tg.Value(-0.4, "y"), tg.Value(2, "z")
    q = x * y + tg.maximum(x, z)
    q.label = "q"
    return tutor.Exercise.of_graph(tg.sigmoid(q) * tg.log(x) - z / q + y**2, **options)


def on_an_image():
    layers = nn.Conv2d(1, 1, 2, padding=1, activation="tanh", seed=0), nn.MaxPool2d(3)
    model = nn.Sequential(*layers, nn.Flatten(), nn.MLP(1, [1], seed=0))
    return tutor.Exercise(model, [[[0.1, 0.7], [-0.4, 0.9]]], [1])


def test_python_and_the_page_read_typed_numbers_alike(open_page, exercise):
    def in_python(text):
        try:
            return read_number(text)
        except ValueError:
            return None

    page = open_page(exercise.form().to_html())
    read = "(texts) => texts.map(readNumber).map((x) => (Number.isFinite(x) ? x : null))"
    assert page.evaluate(read, list(TYPED)) == list(map(in_python, TYPED)) == list(TYPED.values())
    choose, pieces = random.Random(0), [*"0011259  ..,,-−/e=²", "x10^", "000"]
    texts = ["".join(choose.choices(pieces, k=choose.randint(1, 6))) for _ in range(5000)]
    assert page.evaluate(read, texts) == list(map(in_python, texts))


@pytest.mark.parametrize(
    "make, count",
    [
        (lambda: tutor.Exercise.random([2, 2, 1], 0), 300),
        (lambda: tutor.Exercise.random([2, 2, 1], 1, "relu", ask=["delta", "weight"]), 150),
        (
            lambda: tutor.Exercise.random(
                [2, 2, 2], 2, "tanh", "softmax", loss=tg.losses.negative_log_likelihood
            ),
            100,
        ),
        (lambda: students.longer(3), 30),
        (lambda: tutor.Exercise.random([2, 2, 1], 3, "relu", "linear"), 50),
        (on_a_graph, 150),
        (on_an_image, 10),
        (
            lambda: tutor.Exercise(nn.MLP(1, [2, 1], lambda v: v * v.sigmoid(), seed=0), [1], [1]),
            20,
        ),
    ],
)
def test_the_page_gives_the_verdicts_of_mark(show, make, count):
    exercise = make()
    sheets = list(sheets_of(exercise, count))
    found = show(exercise.practice().to_html()).evaluate(VERDICTS, sheets)
    assert {"right", "carried", "wrong", "blank"} == set(map(mark_for, ",".join(found).split(",")))
    for texts, verdicts in zip(sheets, found, strict=True):
        answers = np.array([float(text or "nan") for text in texts])
        assert verdicts.split(",") == verdicts_for(questions_of(exercise).solutions, answers), texts


def test_the_rules_have_the_same_names_in_the_same_order_in_both_languages():
    python = (ROOT / "tinygrad_edu/tutor/homework/marking/rules.py").read_text("utf-8")
    script = (ROOT / "tinygrad_edu/show/pages/answer/marker-rules.js").read_text("utf-8")
    in_python = [name.replace("_", "") for name in re.findall(r"(?m)^def (\w+)", python)]
    in_script = [name.lower() for name in re.findall(r"(?m)^function (\w+)", script)]
    assert in_python == in_script and "verdictsfor" in in_python


def test_a_mistake_is_named_where_it_is_made_and_then_carried(open_page, exercise):
    page = open_page(exercise.practice().to_html())
    answers = worked_on(exercise, {"delta_o1": lambda x: -x})
    fill(page, answers)
    assert count_of(page, ".wrong") == 1
    assert "the sign is reversed" in page.text(verdict("delta_o1"))
    marks = page.evaluate("rows.map((row) => row.classList[1])")
    assert marks == list(exercise.mark(answers).marks.values()) and marks.count("carried") == 20
    right = worked_on(exercise, {})
    fill(page, right)
    last, change = exercise.blanks[-1], [b for b in exercise.blanks if b.kind == "change"][-1]
    for more, words in ((0.5, "learning rate is left out"), (-1, "moved the wrong way")):
        fill(page, {last.name: round(right[last.name] + more * change.value, 4)})
        said = page.text(verdict(last.name))
        assert words in said and "Or perhaps" not in said


def test_hints_come_in_steps_and_the_numbers_stay_in_view_on_a_phone(open_page, exercise):
    page = open_page(exercise.practice().to_html(), PHONE)
    answers, names = worked_on(exercise, {}), [blank.name for blank in exercise.blanks]
    fill(page, {name: answers[name] for name in names[: names.index("delta_h1")]})
    page.click(box("delta_h1"))
    for part in ("#needs", "#diagram .own", box("delta_h1")):
        assert page.is_in_view(part)
    assert f"{abs(answers['delta_o1'])}" in page.text("#needs")
    hints = ".current [id^=hints] p"
    for count, words in enumerate(["The rule", "With the right numbers", "The answer"], 1):
        page.press("?")
        assert count_of(page, hints) == count
        assert page.text(f"{hints}:last-child").startswith(words)
    assert page.is_in_view(f"{hints}:last-child")
    assert page.value(box("delta_h1")) == ""
    page.reload()
    assert count_of(page, hints) == 3 and page.is_in_view(box("delta_h1"))
    page.click("#clear")
    assert count_of(page, hints) == 0


def test_stepping_goes_from_the_givens_through_the_blanks(open_page, exercise):
    page = open_page(exercise.form().to_html(), (HALL[0], 500))
    focused = "document.activeElement.name"
    first, second, third = (blank.name for blank in exercise.blanks[:3])
    page.fill("#student", "Bob F.")
    page.press("PageDown")
    assert page.evaluate(focused) == first
    page.type("0.125\n0.75")
    page.press("PageUp", "b", ".")  # a clicker's other keys leave the answer as it is
    assert [page.value(box(name)) for name in (first, second)] == ["0.125", "0.75"]
    page.click("#theme")
    page.press("PageDown", "ArrowDown")
    assert page.evaluate(focused) == third
    assert page.url.partition("&")[2] == "blank=3&theme=dark"  # and nothing that was typed
    page.press(*["PageUp"] * 4)
    assert page.is_in_view("#student") and page.value("#student") == "Bob F."


@pytest.mark.parametrize("make", [lambda: students.longer(3), on_a_graph])
def test_a_form_holds_no_answer_and_no_verdict(make):
    exercise = make()
    source, sheet = exercise.form().to_html(), exercise.sheet().to_html()
    numbers = {f"{abs(b.value):.{n}f}"[:-1] for b in exercise.blanks for n in (5, 9)}
    numbers |= {f"{abs(b.value):.4f}" for b in exercise.blanks}
    assert not [number for number in numbers if number in source and number not in sheet]
    assert "verdictsFor" not in source and "✓" not in source


def test_a_form_loses_nothing_and_downloads_what_is_typed(open_page, exercise):
    form = exercise.form().to_html()
    older, newer = open_page(form), open_page(form)

    def switch_to(page, name, text):
        page.bring_to_front()
        page.wait_for(f"document.querySelector('{box(name)}').value === '{text}'")

    newer.fill("#student", "Zoë <b>")
    newer.fill(box("net_h1"), "−0,25")
    switch_to(older, "net_h1", "−0,25")
    older.fill(box("out_h1"), "1 2")
    older.click("#clear")
    older.reload()
    assert older.value(box("net_h1")) == ""
    older.fill(box("net_h2"), "3")
    older.click("#undo")
    switch_to(newer, "out_h1", "1 2")
    newer.reload()
    assert "not one plain number" in newer.text(verdict("out_h1"))
    file = newer.download("#download")
    assert file.name == "answers_s1042.json"
    answers = {"net_h1": "−0,25", "out_h1": "1 2", "net_h2": "3"}
    found = json.loads(file.read_text("utf-8"))
    assert found == file_header(questions_of(exercise), exercise.variant) | {
        "name": "Zoë <b>",
        "answers": answers,
    }


def test_without_formulas_the_choice_of_numbers_gives_no_rule_away(show):
    exercise = tutor.Exercise.random([2, 2, 1], 0, ask=["delta"], formulas=False)
    page, shown = show(exercise.form().to_html()), set()
    for blank in exercise.blanks:
        page.focus(box(blank.name))
        shown.add(page.inner_text("#needs"))
    assert len(shown) == 1 and shown.pop().count("=") == 12


def test_every_op_gives_the_same_number_on_the_page(show, exercise):
    script, formulas, expected = SheetScript(Sheet()), [], []
    for op in ops.TABLE.values():
        count = op.partials.__code__.co_argcount - 1 or 4
        for numbers in ([0.7, 0.3, 2.0, 1.0], [-0.4, 2.0, 3.0, 0.0]):
            try:
                expected.append(op.forward(*numbers[:count]))
            except ValueError:  # outside its domain
                continue
            formulas.append(script.formula(OpCall(op, tuple(numbers[:count]))))
    code = f"((ops) => [{','.join(formulas)}])({script.functions()})"
    page = show(exercise.practice().to_html())
    found = page.evaluate(f"() => {code}.map((formula) => formula(new Calculator([]))[0][0])")
    assert len(found) > 50 and found == pytest.approx(expected, rel=1e-12, nan_ok=True)


def test_on_a_graph_the_node_is_lit_and_the_mistake_is_named(open_page):
    exercise = on_a_graph(ask=["gradient"])
    page = open_page(exercise.practice().to_html(), PHONE)
    fill(page, {"dL_dv5": 1, "dL_dv4": 0.8022, "dL_dv3": 0.8022})
    page.click(box("dL_dv3"))
    assert page.text("#diagram .own + text") == "v3"
    assert "own value as its slope" in page.text(verdict("dL_dv3"))
    assert count_of(page, ".wrong") == 1
