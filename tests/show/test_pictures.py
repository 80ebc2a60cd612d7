import base64
import importlib.util
import itertools
import random
import re
import shutil
from xml.etree import ElementTree

import pytest
from helpers import LABELS, everything

import tinygrad_edu as tg
from tinygrad_edu import Value, losses, nn
from tinygrad_edu.delta.problem import Problem
from tinygrad_edu.sheet.network import NetworkSheet
from tinygrad_edu.sheet.precision import Precision
from tinygrad_edu.sheet.worked_example import WorkedExample
from tinygrad_edu.show.pictures.network_diagram import network_diagram


@pytest.fixture(autouse=True, params=["pygraphviz", "dot"])
def graphviz_program(request, monkeypatch):
    if request.param == "pygraphviz":
        if not importlib.util.find_spec("pygraphviz"):
            pytest.skip("pygraphviz has no wheel for this platform")
        monkeypatch.setattr(shutil, "which", lambda _: None)
    elif not shutil.which("dot"):
        pytest.skip("needs the system's dot")


def parts(picture, kind):
    """The texts of each node or edge of the SVG."""
    groups = ElementTree.fromstring(picture.svg).iterfind(f".//{{*}}g[@class='{kind}']")
    return [[text.text.replace("\xa0", " ") for text in g.iterfind("{*}text")] for g in groups]


def test_a_node_has_its_label_op_data_and_gradient_and_an_edge_its_slope():
    a, b = Value(2, "a"), Value(3, "b")
    (y := (a * b).relu()).backward()
    picture = tg.draw(y)
    assert ["a", "leaf", "data", "2", "grad", "3"] in parts(picture, "node")
    assert ["v1", "mul", "data", "6", "grad", "1"] in parts(picture, "node")
    assert sorted(texts[0].strip() for texts in parts(picture, "edge")) == ["×1", "×2", "×3"]
    assert picture.dot == tg.draw(y).dot and "rankdir=LR" in picture.dot and a.grad == 3


def test_repeated_operands_and_their_order_show():
    a, b = Value(2, "a"), Value(3, "b")
    assert len(parts(tg.draw(a * a), "edge")) == 2
    nodes = parts(tg.draw(b - a), "node")
    assert len(nodes) == 3 and "b − a" in str(nodes)


def test_no_gradient_yet_a_tiny_one_and_zero_all_look_different():
    def look(factor, run):
        x = Value(1, "x")
        y = x * factor
        run and y.backward()
        picture = tg.draw(y)
        return parts(picture, "node")[0][-1], re.search(r'n0 \[.*fillcolor="(#\w+)"', picture.dot)[
            1
        ]

    assert look(1e-6, False) == ("not yet", "#ffffff") and look(0, True) == ("0", "#ffffff")
    assert look(1e-6, True)[0] == "1e-06"
    assert len({look(factor, True)[1] for factor in (0, 1e-6, -1e-6, 1, -1)}) == 5


def test_stale_nodes_are_marked():
    a, b = Value(2, "a"), Value(3, "b")
    y = a.tanh() + b.exp()
    b.data += 1
    assert {texts[0] for texts in parts(tg.draw(y), "node") if "stale" in texts} == {"v2", "L"}


def test_labels_stay_text():
    leaves = [Value(1, label) for label in [*LABELS, "a\tb", "\0", " ", "\ud800", "x" * 10**6, "7"]]
    shown = [texts[0] for texts in parts(tg.draw(tg.total(leaves)), "node")]
    assert set(shown) >= {*LABELS, r"a\tb", r"\x00", "7"} and max(map(len, shown)) <= 40
    op = tg.Op("<b>&", lambda a, b: a, lambda out, a, b: (1, 0))
    assert "<b>&(a<b, 2)" in str(parts(tg.draw(op(Value(1, "a<b"), 2)), "node"))


def tangle(count):
    choose, nodes = random.Random(0), [Value(1.0)]
    for _ in range(count):
        nodes.append(tg.mean(choose.choices(nodes, k=5)))
    return nodes[-1]


@pytest.mark.parametrize(
    "build",
    [
        lambda: sum(Value(i) * i for i in range(5000)),
        lambda: tg.dot([Value(1)] * 5000, [Value(2)] * 5000) + Value(1).exp(),
        lambda: losses.cross_entropy(nn.MLP(200, [30, 10], seed=0)([0.5] * 200), 3),
        lambda: tangle(3000),
    ],
)
def test_a_large_graph_is_folded_and_says_so(build):
    picture = tg.draw(build())
    assert (
        len(parts(picture, "node")) < 100
        and "Folded" in picture.svg
        and "more input" in picture.svg
    )


def test_formats(tmp_path):
    picture = tg.draw(Value(1).exp())
    for suffix, start in (
        ("svg", b"<svg"),
        ("PNG", b"\x89PNG"),
        ("pdf", b"%PDF"),
        ("dot", b"digraph"),
    ):
        assert picture.save(tmp_path / f"a.{suffix}").read_bytes().startswith(start)
    with pytest.raises(ValueError, match=r"\.svg"):
        picture.save(tmp_path / "a.jpeg")
    with pytest.raises(TypeError, match="one Value"):
        tg.draw([Value(1)])


def test_a_notebooks_png_is_no_wider_than_a_cell():
    forms, about = tg.draw_network(nn.MLP(2, [2] * 12, seed=0))._repr_mimebundle_()
    assert base64.b64decode(forms["image/png"]).startswith(b"\x89PNG")
    assert 900 < about["image/png"]["width"] <= 1000


def test_a_graphviz_that_cannot_be_loaded_says_why(monkeypatch, tmp_path):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    (tmp_path / "pygraphviz.py").write_text("raise ImportError('libX11.so.6 is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ImportError, match=r"libX11.*install graphviz"):
        tg.draw(Value(1)).save(tmp_path / "a.svg")


def test_the_network_shows_net_out_and_delta(mazur):
    before = everything(mazur[0])
    nodes = parts(tg.draw_network(*mazur), "node")
    assert ["h1", "b = 0.35", "net", "0.3775", "out", "0.5933", "δ", "-0.008771"] in nodes
    assert ["w", "kj"] in nodes and ["0.55"] in nodes and everything(mazur[0]) == before
    assert "δ" not in tg.draw_network(*mazur[:2]).svg


def test_wide_layers_are_abridged_and_any_activation_is_drawn():
    model = nn.MLP(100, [50, 3], lambda v: v * v, seed=0)
    nodes = parts(tg.draw_network(model, [0.1] * 100, [0, 0, 1]), "node")
    assert ["… 95 more …"] in nodes and len(nodes) < 40


def test_each_shared_weight_that_is_drawn_has_a_colour_and_a_name():
    source = tg.draw_network(nn.Conv2d(1, 2, 3, seed=0), [[[1.0] * 8] * 8]).dot
    lines = [line for line in source.splitlines() if " -> " in line]
    assert lines
    assert all("penwidth=2" in line for line in lines)
    assert "w<sub>o2,9</sub>" in source


def test_indices_are_small_and_a_penalised_error_says_so(mazur):
    picture = tg.draw_network(*mazur, notation="ng", l2=0.1)
    texts = ElementTree.fromstring(picture.svg).iterfind(".//{*}g[@class='node']/{*}text")
    letter, raised, lowered = list(itertools.dropwhile(lambda text: text.text != "a", texts))[:3]
    assert float(raised.get("dy")) < 0 < float(lowered.get("dy"))
    assert float(raised.get("font-size")) < float(letter.get("font-size"))
    assert "with the penalty" in picture.dot and "baseline-shift" not in picture.svg


def test_the_small_diagram_has_each_weight_as_it_was_given():
    model = nn.MLP(2, [2], init=0)
    for neuron, weights in zip(model.layers[0].neurons, [(1.255, -0.00125), (0.1 + 0.2, 2 / 3)]):
        neuron.w[0].data, neuron.w[1].data = weights
    problem = Problem(model, [1, 2], [0, 1], losses.squared_error, 0, "sum", has_rows=False)
    example = WorkedExample(NetworkSheet(problem), Precision(2, is_decimals=True))
    numbers, symbols = (network_diagram(example, with_numbers) for with_numbers in (True, False))
    assert [text for _, text in numbers.labels] == ["1.255", "-0.00125", "0.3", "0.6666…"]
    assert ">1.255<" in numbers.figure().svg and "1.255" in numbers.figure().latex
    assert ["w", "o2,i1"] in parts(symbols.picture(), "node")
