"""check_engine on engines with other names and designs, and on those that are not finished."""

import builtins
import gc
import re
import time

import engines
import pytest
from engine_styles import STYLES, build_style
from engines import build

from tinygrad_edu.judge.causes import CAUSES
from tinygrad_edu.tutor import check_engine
from tinygrad_edu.tutor.code.engine import check, graphs

BUGS = [(name, *bug) for name, style in STYLES.items() for bug in style.bugs]
NO_DRIVER = "def backward(self):", "def backward(self): pass\ndef unused(self):"
SET_WARNING = "may not show the mistake"


@pytest.fixture(autouse=True)
def smaller_search(monkeypatch):
    monkeypatch.setattr(graphs, "RANDOM_GRAPHS", 5)
    monkeypatch.setattr(check, "DEPTH", 10)


def shows_mistake(example, cls):
    """Whether the example, pasted below the class, prints a number that is not the right one."""
    printed = []
    exec(example, {cls.__name__: cls, "print": printed.append})
    numbers = [float(x.data if isinstance(x, cls) else x or 0) for x in printed]
    return numbers != pytest.approx([float(x) for x in re.findall(r"right: (\S+)", example)])


@pytest.mark.parametrize("name", STYLES)
def test_a_right_engine_passes_in_any_style(name):
    report = check_engine(build_style(STYLES[name]))
    assert report and not report.left_to_write, report


@pytest.mark.parametrize(("name", "old", "new", "cause"), BUGS)
def test_one_mistake_is_found_and_told_in_the_learners_own_names(name, old, new, cause):
    style = STYLES[name]
    cls = build_style(style, (old, new))
    report = check_engine(cls)
    assert report.causes == [cause], report
    assert CAUSES[cause] in report.summary
    if cause == "crash":
        with pytest.raises((AttributeError, KeyError, NameError, TypeError)):
            shows_mistake(report.example, cls)
    else:
        assert SET_WARNING in report.summary or shows_mistake(report.example, cls)
        named = re.findall(r"(?<=\.)[a-z_]+|\w+(?=\(\))|__\w+|\bValue\b", str(report))
        assert set(named) <= set(re.findall(r"\w+", style.source)), report


@pytest.mark.parametrize("name", ["backward_is_a_closure", "counts_its_users"])
def test_the_example_calls_the_driver(name):
    style = STYLES[name]
    assert style.driver in check_engine(build_style(style, style.bugs[0][:2])).example


def test_a_first_try_beside_the_real_driver_is_not_judged():
    first_try = """
    def naive(self, is_top=True):
        if is_top: self.gradient = 1.0
        self.backward()
        for kid in self.kids: kid.naive(False)
    def run_all("""
    style = STYLES["backward_is_a_closure"]
    report = check_engine(build_style(style, ("\n    def run_all(", first_try)))
    assert report and "run_all()" in report.summary


OTHER_METHODS = """
    def draw(self): CALLED.append(self.gradient)
    def zero_grad(self): CALLED.append(self); self.gradient = 0
    def ask(self): self.gradient = float(input()); CALLED.append(self)
    def save(self): self.gradient = float(self.gradient); open("saved", "w")
    def show(self): self.run_all(); np.save("shown", self.gradient)
    picture = property(lambda self: CALLED.append(self))
    def run_all("""


@pytest.fixture
def busy_collector():
    """The garbage collector runs all the time, and calls a library each time."""
    thresholds = gc.get_threshold()
    gc.callbacks.append(lambda phase, info: time.sleep(0))
    gc.set_threshold(20, 10**9, 10**9)
    yield
    gc.set_threshold(*thresholds)
    gc.callbacks.pop()


@pytest.mark.parametrize("seed", ["self.gradient = 1.0", "pass"])
def test_looking_for_the_driver_has_no_other_effect(seed, tmp_path, monkeypatch, busy_collector):
    monkeypatch.chdir(tmp_path)
    called = []
    monkeypatch.setattr(builtins, "CALLED", called, raising=False)
    edits = ("\n    def run_all(", OTHER_METHODS), ("self.gradient = 1.0", seed)
    cls = build_style(STYLES["backward_is_a_closure"], *edits)
    before = dict(vars(cls))
    report = check_engine(cls)
    assert "run_all()" in report.summary and report.ok == (seed != "pass")
    assert not called and not list(tmp_path.iterdir()) and vars(cls) == before


ONLY_VALUES = """
class Value:
    def __init__(self, data, op=None): self.data, self.op = data, op
    def __add__(a, b): return Value(a.data + b.data, "+")
    def __mul__(a, b): return Value(a.data * b.data, "*")
"""


@pytest.mark.parametrize(
    ("source", "edits", "tasks"),
    [
        (ONLY_VALUES, [], ["starts at 0", "for __add__, __mul__", "whole backward"]),
        (ONLY_VALUES, [("data, op\n", "data, op; self.grad = 0\n")], ["for __add__", "whole"]),
        (
            ONLY_VALUES,
            [("def __a", "def a_"), ("def __m", "def m_")],
            ["an op", "starts at 0", "whole"],
        ),
        (engines.CLOSURES, [NO_DRIVER], ["calls their step()"]),
        (engines.CLOSURES, [NO_DRIVER, ("set(parents)", "None")], ["calls their step()"]),
        (
            engines.CLOSURES,
            [NO_DRIVER, ("self.grad += (1 - t * t) * out.grad", "pass")],
            ["the step() of the result of tanh.", "whole backward"],
        ),
        (
            engines.CLOSURES,
            [NO_DRIVER, ("self.grad = 0.0", "pass")],
            ["a .grad for each new Value", "for __add__", "whole backward"],
        ),
    ],
    ids=["values", "gradient", "no_op", "steps", "no_inputs", "some_steps", "no_gradient"],
)
def test_an_unfinished_engine_is_neither_blamed_nor_passed(source, edits, tasks):
    report = check_engine(build(*edits, source=source))
    assert (report.ok, report.causes, report.ops, report.example) == (False, [], [], "")
    assert report.summary.startswith("Not finished yet.")
    assert len(report.left_to_write) == len(tasks), report
    assert all(words in task for words, task in zip(tasks, report.left_to_write)), report


@pytest.mark.parametrize("name", ["rsub", "tanh_chain", "mul_assigns", "pow_rule", "brackets"])
def test_an_unfinished_engine_has_its_values_and_steps_checked(name):
    _, edits, causes, ops = engines.WRONG[name]
    cls = build(NO_DRIVER, *edits)
    report = check_engine(cls)
    assert (set(report.causes), report.ops) == (causes, [ops])
    assert report.left_to_write and shows_mistake(report.example, cls)


@pytest.mark.parametrize("name", ["backward_is_a_method_for_one_node", "step_takes_the_gradient"])
def test_a_step_that_is_called_backward_is_not_taken_for_the_driver(name):
    style = STYLES[name]
    unfinished = style._replace(source=style.source.rpartition("    def ")[0])
    report = check_engine(build_style(unfinished))
    assert not report.causes and "So is the backward() of add, mul" in report.summary


@pytest.mark.parametrize("name", ["recursive", "breadth_first"])
def test_a_fault_of_set_order_gets_the_same_report_and_an_honest_example(name):
    cls = build(*engines.WRONG[name][1], ("def __r", "def unused_"), ("def sigmoid", "def unused"))
    report = check_engine(cls)
    assert str(check_engine(cls)) == str(report)
    kept = []  # so that each run's nodes have new addresses
    make = cls.__init__
    cls.__init__ = lambda node, *args: kept.append(node) or make(node, *args)
    is_always_shown = all(shows_mistake(report.example, cls) for _ in range(40))
    assert is_always_shown or SET_WARNING in report.summary.rpartition("\n\n")[2]


def test_operands_taken_from_a_set_are_found_in_either_order():
    for operands in ("self, other", "other, self"):
        edit = engines.method(
            "def __truediv__(self, other):\n"
            f"        out = Value(self.data / other.data, ({operands}))\n"
            "        def step():\n"
            "            a, b = [*out.parents, *out.parents][:2]\n"
            "            a.grad += out.grad / b.data; b.grad -= out.grad * a.data / b.data**2\n"
            "        out.step = step\n"
            "        return out"
        )
        report = check_engine(
            build(edit, ("def __r", "def unused_"), ("def sigmoid", "def unused"))
        )
        assert (report.causes, report.ops) == (["wrong_rule"], ["div"])
        assert "in a tuple" in report.summary and SET_WARNING in report.summary


@pytest.mark.parametrize(
    ("edits", "need"),
    [
        ([("self.gradient = 1.0", "self.gradient = 1.0; input()")], "stopped run_all()"),
        ([("def run_all(self)", "def run_all(self, a, b)")], "takes no arguments"),
        ([("self.value + other.value", "None"), ("self.value * other.value", "None")], "at once"),
    ],
)
def test_an_engine_that_cannot_be_run_is_told_what_the_check_needs(edits, need):
    report = check_engine(build_style(STYLES["backward_is_a_closure"], *edits))
    assert (report.ok, report.causes) == (False, []) and need in report.summary
