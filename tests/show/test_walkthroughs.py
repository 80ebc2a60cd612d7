import html
import math
import re
import shutil
import subprocess

import pytest
from helpers import LABELS, points, programs, random_net, run_program
from hypothesis import given
from markdown_it import MarkdownIt

import tinygrad_edu as tg
from tinygrad_edu import Value, delta, nn
from tinygrad_edu.core.graph import all_nodes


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
            working = calculate(tg.writing.markup.to_text(step.working))
            assert working == pytest.approx(float(step.result), rel=1e-9, abs=1e-12)


def test_a_users_op_is_explained_by_its_own_rule():
    x = Value(2, "x")
    cube = tg.Op("cube", lambda x: x**3, lambda out, x: (3 * x * x,))
    assert "∂L/∂L · 3 · x · x = 1 · 3 · 2 · 2 = 12" in str(tg.explain(cube(x)))
    floats_only = tg.Op("wave", math.sin, lambda out, x: (math.cos(x),))
    assert "∂L/∂L · ∂L/∂x = 1 · (-0.4161)" in str(tg.explain(floats_only(x)))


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
