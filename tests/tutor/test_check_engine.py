"""check_engine on right and wrong engines."""

import re

import engines
import pytest
from engines import RIGHT, WRONG, build

import tinygrad_edu as tg
from tinygrad_edu.support.report import Report
from tinygrad_edu.tutor import check_engine
from tinygrad_edu.tutor.code import running
from tinygrad_edu.tutor.code.engine import graphs


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_engine_passes_in_silence(name, capsys):
    source, edits = RIGHT[name]
    report = check_engine(build(*edits, source=source))
    assert report, report
    assert (report.causes, report.ops, report.example) == ([], [], "")
    assert capsys.readouterr().out == ""


def test_our_own_value_has_every_op():
    report = check_engine(tg.Value)
    assert isinstance(report, Report) and report.ok and report.missing == []


def test_micrograds_limits_are_remarks():
    report = check_engine(pytest.importorskip("micrograd.engine").Value)
    assert report, report
    assert "tanh" in report.missing and "relu" not in report.missing
    assert "second backward" in report.summary and "steps deep" in report.summary


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_engine_gets_its_causes_and_ops(name, monkeypatch):
    if name.startswith("endless"):
        monkeypatch.setattr(running, "MOST_SECONDS", 0.05)
    source, edits, causes, ops = WRONG[name]
    report = check_engine(build(*edits, source=source))
    assert not report
    assert (set(report.causes), set(report.ops)) == (causes, set(ops.split())), str(report)
    assert len(report.example.splitlines()) <= 9


# With its nodes in a set, a wrong order gives other numbers on each run.
@pytest.mark.parametrize("name", [name for name in WRONG if "crash" not in WRONG[name][2]])
def test_the_example_prints_the_learners_number(name, capsys, monkeypatch):
    monkeypatch.setattr(graphs, "RANDOM_GRAPHS", 20)
    source, edits, _, _ = WRONG[name]
    cls = build(*edits, source=source.replace("set(parents)", "list(dict.fromkeys(parents))"))
    example = check_engine(cls).example
    exec(example, {"Value": cls})
    printed = [float(line) for line in capsys.readouterr().out.split()]
    yours, right = zip(*re.findall(r"yours: (\S+), right: (\S+)", example))
    assert printed == pytest.approx([float(x) for x in yours], rel=1e-5) and yours != right


def test_the_smallest_example_of_an_overwritten_gradient():
    assert check_engine(build(("grad +=", "grad ="))).example == (
        "a = Value(3.0)\nout = a + a\nout.backward()\nprint(a.grad)  # yours: 1, right: 2"
    )


def test_a_crash_quotes_the_learners_line(tmp_path):
    cls = build(("(1 - t * t)", "(1 - tt)"), folder=tmp_path)
    report = check_engine(cls)
    assert "self.grad += (1 - tt) * out.grad" in report.summary and report.ops == ["tanh"]
    with pytest.raises(NameError):
        exec(report.example, {"Value": cls})


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("step_called", "with no () after it"),
        ("unhashable", "A class with __eq__"),
        ("step_on_input", "Set .step on the new Value"),
        ("input_once", "both operands"),
    ],
)
def test_what_has_no_named_cause_still_gets_advice(name, words):
    source, edits, _, _ = WRONG[name]
    assert words in " ".join(check_engine(build(*edits, source=source)).summary.split())


def test_what_pytest_shows_holds_the_cause_and_the_numbers():
    report = check_engine(build(engines.POW_RULE))
    with pytest.raises(AssertionError, match=r"(?s)wrong_rule in pow.*yours: 24, right: 12"):
        assert report


def test_other_things_than_an_engine():
    with pytest.raises(TypeError, match="the class itself"):
        check_engine(tg.Value(1))
    assert check_engine(dict).causes == ["crash"]
