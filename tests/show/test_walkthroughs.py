import html
import math
import re
import shutil
import subprocess

import numpy as np
import pytest
from helpers import LABELS, points, programs, random_net, run_program
from hypothesis import given
from markdown_it import MarkdownIt

import tinygrad_edu as tg
from tinygrad_edu import Value, delta, nn
from tinygrad_edu.core.graph import all_nodes
from tinygrad_edu.sheet.writing.markup import number, to_text


def test_a_step_has_the_rule_the_numbers_and_the_running_sum():
    a, b = Value(2, "a"), Value(3, "b")
    c = a * b
    c.label = "c"
    text = str(tg.explain(2 * c + a))
    assert "c = a · b = 2 · 3 = 6" in text
    assert "∂L/∂a += ∂L/∂c · b = 2 · 3 = 6   (2 of 2; sum 1 + 6 = 7)" in text
    assert a.grad == 0


def calculate(text):
    """The working of a step, read as a learner would with a calculator."""
    for ours, pythons in {
        "·": "*",
        "−": "-",
        "tanh²": "tanh2",
        "²": "**2",
        "³": "**3",
        "^": "**",
    }.items():
        text = text.replace(ours, pythons)
    functions = {
        "σ": lambda x: 1 / (1 + math.exp(-x)),
        "tanh2": lambda x: math.tanh(x) ** 2,
        "arctan": math.atan,
    }
    functions |= {
        "mean": lambda *xs: sum(xs) / len(xs),
        "logsumexp": lambda *xs: math.log(sum(map(math.exp, xs))),
    }
    return eval(text, vars(math) | functions)


@given(programs, points)
def test_every_number_equals_backwards_and_every_working_is_true(program, point):
    y = run_program(program, [Value(x) for x in point])
    steps = tg.explain(y, digits=17).steps
    y.backward()
    found = {step.node: step.value for step in steps if step.phase == "backward"}
    assert found == {node: node.grad for node in all_nodes(y) if not node.is_constant}
    assert all(step.value == step.node.data for step in steps if step.phase == "forward")
    for step in steps:
        if step.working:
            working = calculate(to_text(step.working))
            assert working == pytest.approx(float(step.result), rel=1e-9, abs=1e-12)


@given(programs, points)
def test_every_line_works_out_from_its_printed_numbers(program, point):
    y = run_program(program[:8], [Value(x / 3) for x in point])
    for step in tg.explain(y, digits=3).steps:
        lines = [(step.working, step.result)] if step.working else []
        for working, result in lines + re.findall(r"sum \$(.*) = (.*)\$", step.remark):
            found = calculate(to_text(working))
            # An exact half may go either way. This calculator blurs what nearly cancels.
            near = [number(found * (1 + nudge), 3) for nudge in (0, 1e-9, -1e-9)]
            assert result in near or abs(found - float(result)) < 1e-14, step


def test_a_line_has_more_digits_only_where_it_needs_them():
    a, b = Value(1.00004, "a"), Value(1.00001, "b")
    assert str(tg.explain(a - b).steps[0]) == "L = a − b = 1.00004 − 1.00001 = 3e-05"
    assert str(tg.explain(a + b).steps[0]) == "L = a + b = 1 + 1 = 2"
    assert "1.00004 · 1 + 1.00001 · (-1) +" in str(tg.explain(tg.dot([a, b] * 3, [1, -1] * 3)))


def test_a_users_op_is_explained_by_its_own_rule():
    x = Value(2, "x")
    cube = tg.Op("cube", lambda x: x**3, lambda out, x: (3 * x * x,))
    assert "∂L/∂L · 3 · x · x = 1 · 3 · 2 · 2 = 12" in str(tg.explain(cube(x)))
    floats_only = tg.Op("wave", math.sin, lambda out, x: (math.cos(x),))
    assert "∂L/∂L · ∂L/∂x = 1 · (-0.4161)" in str(tg.explain(floats_only(x)))


def test_a_wide_rule_is_abridged_and_a_deep_one_is_just_its_number():
    leaves = [Value(i / 100) for i in range(100)]
    assert "+ … + exp(x100 − L))" in tg.explain(tg.logsumexp(leaves)).to_text()
    assert "∂L/∂L · ∂L/∂x100 = 1 · 1 = 1" in tg.explain(tg.ops.largest(*leaves)).to_text()


def test_names_are_distinct():
    leaves = [Value(1, "x1"), Value(2), Value(3, "L"), Value(4, "L")]
    assert "v1 = x1 + x2 + L + L#2" in str(tg.explain(tg.total(leaves)))
    assert [str(step) for step in tg.explain(Value(1)).steps] == ["∂L/∂L = 1"] * 2


def test_a_long_walkthrough_is_shortened_on_screen_only(tmp_path):
    walk = tg.explain(sum(Value(i) * i for i in range(500)))
    for shown in (str(walk), walk._repr_html_()):
        assert "shortened" in shown and len(shown.splitlines()) < 200
    assert (
        len(walk.save(tmp_path / "a.txt").read_text("utf-8").splitlines()) > len(walk.steps) > 2000
    )
    with pytest.raises(ValueError, match=r"too large for a page.*smaller"):
        walk.save(tmp_path / "a.html")


@pytest.mark.parametrize("seed", range(8))
def test_the_network_walkthrough_has_backwards_numbers(seed):
    model, X, D = random_net(seed)
    steps = tg.explain_network(model, X[0], D[0]).steps
    tg.losses.squared_error(model(X[0]), D[0]).backward()
    found = {(s.layer, s.unit, s.other): s.value for s in steps if s.quantity in ("dw", "db")}
    assert len(found) == len(model.parameters())
    for (at, t, i), value in found.items():
        neuron = model.layers[at].neurons[t]
        assert value == pytest.approx(-(neuron.b if i is None else neuron.w[i]).grad, abs=1e-13)


def test_each_hidden_delta_is_gathered_term_by_term(mazur):
    text = str(tg.explain_network(*mazur))
    assert "δ_o1 · w_o1,h1 = (-0.1385) · 0.4 = -0.0554" in text
    assert "δ_o2 · w_o2,h1 = 0.0381 · 0.5 = 0.01905   (2 of 2 for h1; sum -0.03635)" in text


@pytest.mark.parametrize("form", ["units", "matrix"])
@pytest.mark.parametrize("notation", ["article", "ng", "han", delta.Notation(net="s", sign=-1)])
def test_several_steps_end_at_the_weights_that_fit_gives(notation, form):
    model, X, D = nn.MLP(2, [2, 1], "tanh", seed=0), [[1, 2], [0.5, -1], [0, 1]], [[0], [1], [1]]
    steps = {"batch_size": 2, "epochs": 2}
    walk = tg.explain_network(
        model, X, D, notation=notation, form=form, lr=0.3, momentum=0.8, **steps
    )
    assert (
        str(walk).startswith("4 steps of backpropagation")
        and "New weights, step 4" in walk.to_text()
    )
    found = [s.value for s in walk.steps if s.quantity in ("weight", "bias") and s.step == 3]
    options = {"loss": tg.losses.squared_error, "reduction": "mean" if notation == "ng" else "sum"}
    optimizer = tg.optim.SGD(model.parameters(), 0.3, momentum=0.8)
    tg.fit(model, X, D, optimizer=optimizer, shuffle=False, **options, **steps)
    trained = sorted(weight.data for weight in model.parameters())
    assert sorted(np.concatenate([np.ravel(each) for each in found])) == pytest.approx(trained)


def test_new_weights_come_only_with_a_rate_or_the_need_for_one(mazur):
    assert "New weights" not in str(tg.explain_network(*mazur))
    assert "η = 0.25" in str(tg.explain_network(*mazur, lr=0.25))
    for options in ({"epochs": 2}, {"momentum": 0.9}, {"notation": "mitchell"}):
        text = tg.explain_network(*mazur, **options).to_text()
        assert "New weights" in text and "η = 0.5" in text
    with pytest.raises(ValueError, match="epochs"):
        tg.explain_network(*mazur, epochs=0)


def test_a_model_that_is_wired_anew_for_each_pattern_has_steps_but_no_page():
    class Gated(nn.Module):
        def __init__(self):
            self.left, self.right = nn.Layer(1, 1, "tanh", seed=0), nn.Layer(1, 1, "tanh", seed=1)

        def forward(self, x):
            return (self.left if x[0] > 0 else self.right)(x)

    assert "<svg" in tg.explain_network(Gated(), [[1], [2]], [[0], [1]], batch_size=1).to_html()
    walk = tg.explain_network(Gated(), [[1], [-1]], [[0], [1]])
    assert "Forward pass, pattern 2" in str(walk)
    with pytest.raises(ValueError, match=r"wired differently.*\.md"):
        walk.to_html()


def awkward():
    return tg.explain(tg.total([Value(1e-7, label) ** Value(2, "n") ** 0.5 for label in LABELS]))


def test_labels_stay_text_in_markdown():
    walk = awkward()
    page = MarkdownIt("gfm-like", {"linkify": False}).render(walk.to_markdown())
    assert set(re.findall(r"</?(\w+)", page)) == {"h1", "h2", "p", "ul", "li"}
    assert "$" not in walk.to_markdown()
    items = [html.unescape(item) for item in re.findall("<li>(.*)</li>", page)]
    assert items == [str(step) for step in walk.steps]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_and_labels_stay_text(tmp_path, mazur):
    deep = nn.MLP(12, [3, 2, 2], "leaky_relu", "softplus", seed=0), [1e-9] * 12, [0, 1]
    x = Value(0.5, "x")
    every_op = tg.total(
        [
            op(*[x] * (op.partials.__code__.co_argcount - 1 or 2))
            for name, op in tg.ops.TABLE.items()
            if name != "take"
        ]
    )
    documents = [tg.explain(every_op), tg.explain_network(*deep), delta.worksheet(*deep)]
    for document in (*documents, delta.worksheet(*mazur, answers=False), awkward()):
        document.save(tmp_path / "a.tex")
        done = subprocess.run(
            ["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, capture_output=True
        )
        assert (
            done.returncode == 0 and b"Missing character" not in (tmp_path / "a.log").read_bytes()
        ), done.stdout[-600:]
    text = subprocess.check_output(["pdftotext", "a.pdf", "-"], cwd=tmp_path, encoding="utf-8")
    assert all(
        label in text for label in ("a<b", "x|y", r"\input{x}", "100%", "$x$", "&amp;", "#1")
    )


def test_a_page_saved_later_shows_the_point_that_was_explained():
    a = Value(2, "a")
    walk = tg.explain(a * 3)
    page = walk.to_html()
    a.data = 777
    assert walk.to_html() == page
