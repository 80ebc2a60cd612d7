"""Exercises of several patterns and steps, in any notation, and the causes that marking names."""

import copy
import math
import pickle
import re

import numpy as np
import pytest
import students
from moodle_xml_parser.parser import parse_file

import tinygrad_edu as tg
from tinygrad_edu import delta, losses, nn, optim, tutor
from tinygrad_edu.judge import mistakes
from tinygrad_edu.sheet.writing.markup import to_text
from tinygrad_edu.tutor.homework.exercise import questions_of
from tinygrad_edu.tutor.homework.online.answer_ranges import answer_ranges
from tinygrad_edu.tutor.homework.variants import random_network

X, D = [[1, 0.5], [-1, 2], [0.5, -0.5]], [[1], [0], [1]]


def mitchells(notation="mitchell", **options):
    model = nn.MLP(2, [1, 1], "sigmoid", "sigmoid")
    for weight in model.parameters():
        weight.data = 0.1
    options |= {"momentum": 0.9, "batch_size": 1}
    return tutor.Exercise(model, [[1, 0], [0, 1]], [[1], [0]], 0.3, notation=notation, **options)


def rounded(exercise):
    return {blank.name: round(blank.value, exercise.decimals) for blank in exercise.blanks}


@pytest.mark.parametrize("notation", ["mitchell", "han", "article", "ng"])
def test_mitchells_exercise_4_7(notation):
    exercise = mitchells(notation, decimals=5)
    last = {b.place: b.value for b in exercise.blanks if (b.kind, b.step) == ("weight", 1)}
    hidden = {(0, 0, 0): 0.10162, (0, 0, 1): 0.09880, (0, 0, None): 0.10042}
    assert last == pytest.approx(hidden | {(1, 0, 0): 0.11347, (1, 0, None): 0.12452}, abs=5e-6)
    moves = [blank for blank in exercise.blanks if blank.kind == "move"]
    assert len(moves) == (0 if notation in ("mitchell", "han") else 10)  # there, Δw is the move
    assert all(exercise.mark(students.work(exercise, habits)) for habits in range(8))


def test_a_blank_says_which_step_and_pattern_it_is_of():
    exercise = tutor.Exercise(nn.MLP(2, [1], seed=0), X, D, batch_size=2, momentum=0.5)
    found = {b.name: (b.kind, b.step, b.pattern) for b in exercise.blanks}
    assert found["net_o1_s1_p2"] == ("net", 0, 1) and found["E_p_s2_p3"] == ("error", 1, 2)
    assert found["E_tot_s1"] == ("error", 0, None) and "E_tot_s2" not in found
    assert found["move_w_o1_i2_s2"] == ("move", 1, None)
    single = tutor.Exercise(exercise.model, X[0], D[0]).blanks
    assert {(b.step, b.pattern) for b in single} == {(0, 0), (0, None)}
    as_a_row = tutor.Exercise(exercise.model, X[:1], D[:1]).blanks
    assert as_a_row == single


@pytest.mark.parametrize(
    ("notation", "reduction", "meant"),
    [("article", None, "sum"), ("ng", None, "mean"), ("ng", "sum", "sum"), ("han", "mean", "mean")],
)
def test_the_steps_are_those_of_fit(notation, reduction, meant):
    model, options = nn.MLP(2, [2, 1], "tanh", seed=1), {"batch_size": 2, "epochs": 2}
    exercise = tutor.Exercise(
        model, X, D, 0.2, notation=notation, reduction=reduction, momentum=0.5, l2=0.1, **options
    )
    optimizer = optim.SGD(model.parameters(), 0.2, 0.5, weight_decay=0.1)
    optimizer.spare(neuron.b for layer in model.layers for neuron in layer.neurons)
    options |= {"loss": losses.squared_error, "reduction": meant, "shuffle": False}
    tg.fit(model, X, D, optimizer=optimizer, **options)
    last = [b.value for b in exercise.blanks if (b.kind, b.step) == ("weight", 3)]
    assert sorted(last) == pytest.approx(sorted(p.data for p in model.parameters()))


@pytest.mark.parametrize("start", range(0, 30, 15))
def test_simulated_students_are_marked_fairly_over_several_steps(start):
    seeds = range(start, start + 15)
    assert not [(seed, x) for seed in seeds for x in students.trial(seed, students.longer)]


@pytest.mark.parametrize("mistake", students.FURTHER_MISTAKES)
@pytest.mark.parametrize("make", [students.variant, students.longer])
def test_the_further_mistakes_are_named(make, mistake):
    made = 0
    for seed in range(18):
        exercise = make(seed)
        answers = students.work(exercise, seed % 8, mistake)
        if answers != students.work(exercise, seed % 8):
            made += 1
            assert mistake in exercise.mark(answers).causes, seed
    assert made >= 9


@pytest.mark.parametrize("kept", [0, 1])
def test_one_use_of_a_shared_weight_in_place_of_their_sum_is_named(kept):
    x = [[1], [0.5]]
    exercise = tutor.Exercise(nn.RNN(1, 1, seed=3), x, [[1], [-1]])
    answers, names = rounded(exercise), {(b.kind, b.place): b.name for b in exercise.blanks}
    signal, state = answers[names["delta", (kept, 0)]], kept * answers[names["out", (0, 0)]]
    for name, factor in {"w_o1_i1": x[kept][0], "w_o1_o1": state, "b_o1": 1}.items():
        answers[f"new_{name}"] += 0.5 * (signal * factor - answers[f"d{name}"])
        answers[f"d{name}"] = signal * factor
    assert "overwritten_gradient" in exercise.mark(answers).causes


@pytest.mark.parametrize(
    ("notation", "names"),
    [
        ("mitchell", {"o_h1", "dw_h1_0"}),
        ("han", {"I_h1", "Err_o1", "dtheta_h1", "dw_i2_h1", "slope_I_h1"}),
        (students.OWN_NOTATIONS[0], {"xi_h1", "phi_o1", "epsilon_h1", "new_theta_h1_i1"}),
        (students.OWN_NOTATIONS[1], {"net2_1", "out3_1"}),
        (delta.Notation(net="a", out="A", target="ŷ", weight="λ", delta="é"), {"A_h1x", "e_h1"}),
        (delta.Notation("ng", net="<b>", out="{1:NM:=1}", weight="$", bias="★", error="?"), set()),
    ],
)
def test_every_blank_has_a_typable_name_of_its_own(notation, names, tmp_path):
    single = tutor.Exercise.random([2, 2, 1], 0, notation=notation)
    assert names <= {blank.name for blank in single.blanks}
    for exercise in (single, mitchells(notation, epochs=2)):
        assert all(re.fullmatch(r"\w+", blank.name, re.ASCII) for blank in exercise.blanks)
        assert len({blank.name.lower() for blank in exercise.blanks}) == len(exercise.blanks)
        assert exercise.mark(rounded(exercise))
        assert "<b>" not in exercise.practice().to_html() + exercise.key().to_html()
        (question,) = parse_file(tutor.to_moodle(exercise, tmp_path / "quiz.xml"))["cloze"]
        assert len(question.gaps) == len(exercise.blanks)


@pytest.mark.parametrize("seed", range(12))
def test_a_blank_that_is_marked_by_itself_takes_all_honest_rounding(seed):
    exercise = students.longer(seed)
    accepted = [each.right for each in answer_ranges(questions_of(exercise).solutions)]
    for habits in range(8):
        answers = students.work(exercise, habits)
        for blank, target in zip(exercise.blanks, accepted, strict=True):
            assert abs(answers[blank.name] - target.value) <= target.tolerance * (1 + 1e-6)


def test_practice_over_several_steps(show):
    exercise = mitchells(delta.Notation("nielsen", delta="ε", rate_in_change=True))
    page, total = show(exercise.practice().to_html()), len(exercise.blanks)
    assert page.locator("label:has(math)").count() == total
    for name, number in students.work(exercise).items():
        page.fill(f"[name={name}]", str(number))
    page.keyboard.press("Enter")
    assert page.inner_text("#score") == f"{total} of {total} right"
    page.fill("[name=db3_1_s2]", str(students.work(exercise, mistake="missing_rate")["db3_1_s2"]))
    page.keyboard.press("Enter")
    assert "learning rate is left out" in page.inner_text(".blank:has([name=db3_1_s2]) .verdict")


def worked_out(working, f):
    """What a calculator makes of a line's printed numbers. `f` is the layer's activation."""
    text = re.sub(r"(?:f|σ|h|g\^\[\d\])(′?)\(", r"f\1(", to_text(working)).replace("f′", "slope")
    for mark, python in zip("·−½²[]", ["*", "-", "0.5", "**2", "(", ")"]):
        text = text.replace(mark, python)
    names = {"exp": math.exp, "log": math.log, "f": students.F.get(f)}
    return eval(text, names | {"slope": lambda net: students.SHORTCUT[f](students.F[f](net))})


@pytest.mark.parametrize("make", [students.variant, students.longer])
@pytest.mark.parametrize("seed", range(12))
def test_every_line_of_a_key_works_out_from_its_printed_numbers(make, seed):
    exercise, checked = make(seed), 0
    blanks = {blank.name: blank for blank in exercise.blanks}
    for line in exercise.key().steps:
        blank = blanks.get(to_text(line.remark))
        if line.working and "…" not in line.working:
            layer = exercise.model.layers[blank.place[0] if blank and blank.place else -1]
            found = worked_out(line.working, layer.neurons[0].activation)
            assert abs(found - float(line.result)) <= 0.50001e-4, line
            checked += 1
    assert checked > 0.8 * len(blanks)


def test_a_pickle_and_a_copy_keep_the_options():
    exercise = mitchells(students.OWN_NOTATIONS[0], epochs=2, l2=0.1, reduction="mean")
    for other in (pickle.loads(pickle.dumps(exercise)), copy.deepcopy(exercise)):
        assert other.blanks == exercise.blanks and other.reduction == "mean"
        assert other.key().to_text() == exercise.key().to_text()


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        (3, {"epochs": 10**12}, "too many to work on paper"),
        (100_000, {}, "100,000 patterns.*the limit is 40"),
        (3, {"epochs": 0}, "epochs"),
        (3, {"batch_size": 0}, "batch_size"),
        (3, {"momentum": -1}, "momentum"),
        (3, {"reduction": "max"}, "reduction"),
    ],
)
def test_what_cannot_be_worked_on_paper_is_refused(rows, options, words):
    with pytest.raises(ValueError, match=words):
        tutor.Exercise(nn.MLP(2, [1]), np.ones((rows, 2)), np.ones((rows, 1)), **options)


def test_a_new_mistake_has_no_say_in_a_variant(monkeypatch):
    def faint(site):
        return [mistakes.Slip("delta", lambda _, right: 1.000001 * right)]

    before = tutor.Exercise.random([2, 2, 1], "s1").blanks
    monkeypatch.setitem(mistakes.MISTAKES, "faint", mistakes.Mistake("", "", faint))
    random_network._sheets.cache_clear()
    after = tutor.Exercise.random([2, 2, 1], "s1")
    assert after.blanks == before and after.hidden_mistakes() == ["faint"]
