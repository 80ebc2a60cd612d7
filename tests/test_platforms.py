"""Installing and running where there is no Graphviz, no UTF-8, or no process to start."""

import re
import runpy
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from helpers import ROOT
from packaging import tags
from packaging.requirements import Requirement

import tinygrad_edu as tg


def requirements(monkeypatch, platform):
    """What setup.py asks for, when it is run by a Python that takes this platform's wheels."""
    given, older = {}, [platform, platform.replace("macosx_12", "macosx_11")]
    monkeypatch.setattr(tags, "sys_tags", lambda: tags.cpython_tags((3, 13), ["cp313"], older))
    monkeypatch.setitem(sys.modules, "setuptools", SimpleNamespace(setup=given.update))
    runpy.run_path(str(ROOT / "setup.py"))
    return list(map(Requirement, given["install_requires"] + given["extras_require"]["fast"]))


@pytest.mark.parametrize(
    "platform, system, machine, has_wheel, marker_can_tell",
    [
        ("manylinux_2_28_x86_64", "linux", "x86_64", True, True),
        ("manylinux_2_28_aarch64", "linux", "aarch64", True, True),
        ("macosx_12_0_arm64", "darwin", "arm64", True, True),
        ("macosx_11_0_x86_64", "darwin", "x86_64", True, True),
        ("win_amd64", "win32", "AMD64", True, True),
        ("win32", "win32", "x86", False, True),
        ("manylinux_2_31_armv7l", "linux", "armv7l", False, True),
        ("pyemscripten_2026_0_wasm32", "emscripten", "wasm32", False, True),
        ("win32", "win32", "AMD64", False, False),
        ("musllinux_1_2_x86_64", "linux", "x86_64", False, False),
        ("manylinux_2_17_x86_64", "linux", "x86_64", False, False),
    ],
)
def test_pygraphviz_and_llvmlite_are_required_only_where_they_have_wheels(
    monkeypatch, platform, system, machine, has_wheel, marker_can_tell
):
    there = {"sys_platform": system, "platform_machine": machine, "python_version": "3.13"}
    for built_on in [platform, "win_amd64"] if marker_can_tell else [platform]:
        asked = requirements(monkeypatch, built_on)
        names = {each.name for each in asked if not each.marker or each.marker.evaluate(there)}
        assert names == {"numpy", "graphviz", "tqdm", *["pygraphviz", "llvmlite"] * has_wheel}


@pytest.mark.parametrize("built_on", ["win_arm64", "win_amd64"])
@pytest.mark.parametrize("python, wanted", [("3.11", []), ("3.12", ["llvmlite>=0.49"])])
def test_windows_on_arm_has_llvmlite_from_python_3_12_but_no_pygraphviz(
    monkeypatch, built_on, python, wanted
):
    there = {"sys_platform": "win32", "platform_machine": "ARM64", "python_version": python}
    asked = requirements(monkeypatch, built_on)
    optional = [each for each in asked if each.marker and each.marker.evaluate(there)]
    assert [f"{each.name}{each.specifier}" for each in optional] == wanted


@pytest.mark.parametrize(
    "system, advice",
    [("linux", "apk add"), ("darwin", "brew"), ("win32", "winget"), ("freebsd14", "on PATH")],
)
def test_without_graphviz_a_page_shows_and_a_picture_says_what_to_do(
    monkeypatch, tmp_path, system, advice
):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    monkeypatch.setattr(sys, "platform", system)
    y = tg.Value(2, "x") * 3
    assert "<iframe" in tg.explain(y)._repr_html_()
    assert tg.draw(y).save(tmp_path / "a.dot").read_text("utf-8").startswith("digraph")
    with pytest.raises(ImportError, match=advice):
        tg.draw(y).save(tmp_path / "a.svg")


IN_NODE = """
import { readdirSync, readFileSync } from "node:fs";
import { loadPyodide } from "pyodide";
const pyodide = await loadPyodide();
for (const name of readdirSync("wheels")) await pyodide.loadPackage(`./wheels/${name}`);
pyodide.runPython(readFileSync("main.py", "utf8"));
"""
AFTER_THE_EXAMPLE = """
from importlib import metadata
from packaging.requirements import Requirement
needs = map(Requirement, metadata.requires("tinygrad_edu"))
print("Needs", *sorted(each.name for each in needs if not each.marker or each.marker.evaluate()))
model.save("a.json")
print("Reloaded", nn.load("a.json").predict([[0, 1]]).round())
print(tg.explain(y)._repr_html_())
"""


@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")
def test_pyodide(tmp_path):
    """The README's example without its picture, from our wheel. This downloads Pyodide."""

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    shutil.copytree(ROOT / "tinygrad_edu", tmp_path / "source" / "tinygrad_edu")
    for name in ("setup.py", "setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path / "source")
    pip = sys.executable, "-m", "pip"
    run(*pip, "wheel", "--no-deps", "-w", "wheels", "./source")
    target = "--only-binary=:all:", "--platform=pyemscripten_2026_0_wasm32", "--python-version=3.14"
    run(*pip, "download", *target, "-d", "wheels", "numpy", "graphviz", "tqdm", "packaging")
    run(shutil.which("npm"), "install", "--prefix=.", "--no-audit", "pyodide@314")

    example = re.search(r"(?s)```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"))[1]
    program = re.sub(r"tg\.draw.*", "", example) + AFTER_THE_EXAMPLE
    (tmp_path / "main.py").write_text(program, "utf-8")
    (tmp_path / "main.mjs").write_text(IN_NODE)
    printed = run("node", "main.mjs")
    expected = r"∂L/∂a = 1.26.*agree on all.*Needs graphviz numpy tqdm\nReloaded \[\[1.*<iframe"
    assert re.search(expected, printed, re.S), printed
