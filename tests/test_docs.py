"""The manual and the demos: every example runs, every link leads somewhere."""

import doctest
import inspect
import os
import re
import runpy
import subprocess
import sys

import pytest
from helpers import ROOT, shared

import tinygrad_edu as tg
from tinygrad_edu import ops

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GENERATOR = runpy.run_path(str(ROOT / "docs" / "generate.py"))
# What each demo must print, beyond a line on what to notice.
RESULTS = {
    "mazur": r"-0.08216704056 +-0.08216704056.*agree on all 16",
    "chain_rule": r"gives 39.*give 78",
    "walkthrough": r"∂L/∂a = -1.26\s+∂L/∂b = 1.84.*out/03_expression.html.*out/03_network.html",
    "single_unit": r"E = 1.9951.*step 45: E = 0.0004, autograd (\[-0.000505.*?\]), Σ −2δx \1",
    "xor": r"on-line: outputs \[0.0\S+ +0.9\S+ +0.9\S+ +0.0.*e-1[2-6].*batch: .*e-1[2-6]",
    "playground": r"out/06_playground.html in a browser \(\d{3} kB",
    "symmetry_and_encoder": r"64 of 64.*1.0:2.0:4.0.*8 of 8",
    "two_notations": r"δ\^3 = a\^3 − y +dZ\^\[2\] = A\^\[2\] − Y +\[\[-0.439\]\]",
    "homework": r"4 of 6 marks.*missing_chain \(first at dL_dx\).*"
    r"s1001 +1.00 +\[\].*s1002 +0.97.*s1003 +0.71 +\[sign\].*1 carried, 1 wrong",
    "your_own_engine": r"overwritten_gradient in mul.*yours: 3, right: 6.*passed every test",
    "your_own_op": r"DISAGREES.*agrees with finite differences",
    "newton": r"Newton's method \d\.",
    "pendulum": r"step 200: length 1.30\d, damping 0.40\d",
    "moons": r"9\d\.\d% of new points",
    "digits": r"more than \de-1[2-6].*reads 9[7-9]\.\d%",
    "monks": r"(?:MONK-[12].*?cases (?:100| 9[89])\..*){2}alpha 4 .*cases  9[67]\.",
    "vanishing_gradients": r"sigmoid: \S+ in the last hidden layer, \S+e-0[6-9]",
    "through_time": r"agree on all 18.*±0.3: \S+e\+00 at the last step, \S+e-0[5-7]",
    "convolution": r"agree on all 6,060.*reads 9[7-9]\.\d%",
    "transformer": r"fell from 2\.\d+ to 1\.\d+",
    "your_own_layer": r"dx is wrong.*diagonal_only.*variance.*dx, dgamma and dbeta are right",
}


def run_demo(path, folder, *arguments):
    """What a demo prints into a pipe, with the encoding that Windows gives one in the West."""
    done = subprocess.run(
        [sys.executable, path, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        encoding="cp1252",
    )
    assert done.returncode == 0, done.stderr
    return re.sub(r"\\u([0-9a-f]{4})", lambda code: chr(int(code[1], 16)), done.stdout)


@pytest.mark.parametrize("path", sorted((ROOT / "demos").glob("*.py")), ids=lambda path: path.stem)
def test_demo(path, tmp_path):
    assert (result := RESULTS.get(path.stem[3:])), "RESULTS must say what this demo prints"
    printed = run_demo(path, tmp_path)
    assert "Notice" in printed and re.search(result, printed, re.S), printed
    assert all((tmp_path / name).stat().st_size for name in re.findall(r"out/\w+\.\w+", printed))
    assert f"demos/{path.name}" in (ROOT / "docs" / "tutorial.md").read_text("utf-8")


def test_the_monk_demo_on_the_official_files(tmp_path):
    printed = run_demo(ROOT / "demos" / "16_monks.py", tmp_path, shared("monks"))
    assert re.search("official training sets.*" + RESULTS["monks"], printed, re.S)


def examples(page):
    return re.findall(r"```(python|pycon)\n(.*?)```", page.read_text("utf-8"), re.S)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page) and page.name not in GENERATOR["PAGES"]],
    ids=lambda page: page.name,
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for kind, code in examples(page):
        if "import torch" in code:
            pytest.importorskip("torch")
        if kind == "python":
            exec(code, names)
        else:
            test = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
            assert doctest.DocTestRunner().run(test, clear_globs=False).failed == 0
            names = test.globs


def test_links_lead_to_the_files_headings_and_functions_that_they_name():
    for page in PAGES:
        prose = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
        for text, target in re.findall(r"\[([^\]\n]+)\]\(([^)\s]+)\)", prose):
            file, _, anchor = target.partition("#")
            content = (page.parent / (file or page.name)).read_text("utf-8", "replace")
            headings = re.findall(r"(?m)^#+ (.*)", content)
            slugs = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
            assert not anchor or anchor in slugs, target
            if file.endswith(".py") and text.startswith("`"):
                assert f"def {text.strip('`')}(" in content, text


@pytest.mark.parametrize("name", GENERATOR["PAGES"])
def test_generated_pages_are_current(name):
    assert (ROOT / "docs" / name).read_text("utf-8") == GENERATOR["PAGES"][name]()


def test_every_public_name_has_a_docstring_of_our_own():
    things = [thing for _, pairs in GENERATOR["public_names"]() for _, thing in pairs]
    listed = [*GENERATOR["MEMBERS"].items()]
    listed += [(kind, members) for kind, _, members in GENERATOR["results"]()]
    for kind, members in listed:
        things += [kind, *(getattr(kind, name) for name in members.split())]
    assert len(things) > 150 and all(thing.__doc__ for thing in things)
    reference = GENERATOR["reference"]()
    assert not re.search("attrgetter|Return a callable|metadata|set_score_request", reference)


def test_the_reference_has_every_member_that_the_manual_and_the_demos_call():
    """A member of ours that an example uses is for users, so it must be listed."""
    code = [path.read_text("utf-8") for path in (ROOT / "demos").glob("*.py")]
    code += [text for page in PAGES for _, text in examples(page)]
    called = set(re.findall(r"(?<!tg)\.([a-z]\w+)\(", "".join(code)))
    classes = [thing for _, pairs in GENERATOR["public_names"]() for _, thing in pairs]
    classes += [kind for kind, _, _ in GENERATOR["results"]()]
    ours = {name for kind in filter(inspect.isclass, classes) for name in vars(kind)}
    listed = set(re.findall(r"(?m)^- `\.(\w+)", GENERATOR["reference"]()))
    assert called & ours - set(ops.TABLE) <= listed


def test_the_changelog_starts_with_this_version():
    changelog = (ROOT / "docs" / "changelog.md").read_text("utf-8")
    assert re.findall(r"(?m)^## (.*)", changelog)[0] == tg.__version__
