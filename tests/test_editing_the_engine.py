"""The engine that students read is the engine that runs. The edits are those of docs/engine.md."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

import tinygrad_edu as tg
from tinygrad_edu import Value, nn

LESSON = (ROOT / "docs" / "engine.md").read_text("utf-8")
EDITS = re.findall(r"```diff\n- *(.*)\n\+ *(.*)\n```", LESSON)
PROGRAM = """
import json, tinygrad_edu as tg
from tinygrad_edu import Value, delta, nn

def f(x):
    h = x * 3
    return h * h + h

def late(x):
    h = x * 3
    return h + h * h * h

def by_backward(f):
    f(x := Value(2)).backward()
    return x.grad

model = nn.MLP(2, [3, 3, 2], "tanh", seed=0)
print(json.dumps({
    "backward": by_backward(f),
    "late": by_backward(late),
    "grad": tg.grad(f)(2),
    "jacobian": tg.jacobian(f)(2),
    "explain": tg.explain(f(Value(2))).steps[-1].value,
    "gradcheck": tg.gradcheck(f, 2.0).ok,
    "mlp": delta.check(model, [[1, 2]], [[0, 1]]).ok,
    "fit": tg.fit(model, [[1, 2]], [[0, 1]], epochs=3).loss[-1],
}))
"""


def results_with(folder, edit=None):
    """What the program gives on a copy of the package, with one line of the engine changed."""
    copy = shutil.copytree(Path(tg.__file__).parent, folder / "tinygrad_edu")
    if edit:
        source = (copy / "engine.py").read_text("utf-8")
        assert source.count(edit[0]) == 1
        (copy / "engine.py").write_text(source.replace(*edit), "utf-8")
    return json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=folder))


@pytest.fixture(scope="module")
def unedited(tmp_path_factory):
    found = results_with(tmp_path_factory.mktemp("unedited"))
    assert list(found.values())[:-1] == [39, 327, 39, 39, 39, True, True]
    return found


def test_overwriting_a_gradient_spoils_every_eager_result(tmp_path, unedited):
    found = results_with(tmp_path, EDITS[0])
    assert [found[way] for way in ("backward", "grad", "jacobian", "explain")] == [18] * 4
    assert not found["gradcheck"] and not found["mlp"] and found["fit"] != unedited["fit"]


def test_without_the_sort_some_nodes_go_too_early(tmp_path):
    found = results_with(tmp_path, EDITS[1])
    assert (found["backward"], found["late"]) == (39, 3)


def test_without_the_gradient_from_above_only_the_last_slope_is_left(tmp_path):
    found = results_with(tmp_path, EDITS[2])
    assert found["backward"] == found["grad"] == 3 and not found["mlp"]


def files_run_by(work):
    files = set()
    sys.setprofile(lambda frame, *_: files.add(Path(frame.f_code.co_filename)))
    try:
        work()
    finally:
        sys.setprofile(None)
    package = Path(tg.__file__).parent
    return {path.relative_to(package).parts[0] for path in files if path.is_relative_to(package)}


def test_to_follow_the_steps_a_reader_needs_only_the_engine_and_the_ops():
    a, b = Value(2), Value(3)
    assert files_run_by(lambda: (2 * (a * b - 1).tanh()).backward()) == {"engine.py", "ops"}
    assert files_run_by(nn.MLP(2, [3, 1])([a, b]).backward) == {"engine.py"}


def test_a_changed_rule_is_followed(monkeypatch):
    neuron, x = nn.Neuron(1, "linear"), Value(2)
    monkeypatch.setattr(tg.ops.mul, "partials", lambda out, a, b: (7.0, 7.0))
    monkeypatch.setattr(tg.ops.dot, "partials", lambda out, *xs: (3.0,) * len(xs))
    (neuron([x]) * 5).backward()
    assert x.grad == 21
