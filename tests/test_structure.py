import ast
import graphlib
import importlib.util
import re
import subprocess
import sys

from helpers import ROOT


def running(node):
    """Every statement but those that only a type checker reads."""
    yield node
    if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from running(child)


def imports():
    """For each module, the modules of the package that it imports, inside functions too."""
    files = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "tinygrad_edu").rglob("*.py")
    }
    found = {module: set() for module in files}
    for module, path in files.items():
        package = module if path.stem == "__init__" else module.rpartition(".")[0]
        for node in running(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                names = (f"{base}.{alias.name}" for alias in node.names)
                found[module] |= {name if name in files else base for name in names}
    return found


# Each line imports only from itself and the lines above it.
LEVELS = """
    support
    ops
    core.clock core.listening core.numpy_functions core.pickling core.conveniences
    engine
    core
    losses optim datasets plots stored_names
    calculus
    native
    nn
    training
    sheet.writing sheet.expressions sheet.conventions sheet.customizing sheet.courses sheet.notation
    delta
    sheet
    judge
    show
    tutor
    estimators
"""


def test_the_map_of_the_source_has_every_part():
    manual = (ROOT / "docs" / "engine.md").read_text("utf-8").partition("## A map")[2]
    parts = {name.split(".")[1] for name in imports() if "." in name}
    assert set(re.findall(r"\(\.\./tinygrad_edu/(\w+)", manual)) == parts


def test_imports_point_one_way():
    """The levels hold, and no module imports itself by any circle."""
    level_of = {part: i for i, line in enumerate(LEVELS.splitlines()) for part in line.split()}

    def level(module):
        _, folder, *files = module.split(".")
        return level_of.get(".".join([folder, *files[:1]]), level_of[folder])

    graph = imports()
    del graph["tinygrad_edu"]
    graphlib.TopologicalSorter(graph).prepare()  # raises on a cycle
    for module, used in graph.items():
        assert all(level(name) <= level(module) for name in used), module


def test_the_teaching_tools_and_the_compiler_load_when_first_used():
    code = """import sys, tinygrad_edu as tg
def loaded():
    print(*{name.split(".")[1] for name in sys.modules if "tinygrad_edu." in name})
tg.fit(tg.nn.MLP(1, [1]), [1], [1]), tg.grad(tg.exp)(1), loaded()
assert set(tg.__all__) <= set(dir(tg))
tg.jit, tg.draw, tg.playground, tg.tutor, tg.delta, loaded()"""
    before, after = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    later = {"native", "delta", "sheet", "show", "tutor"}
    assert later.isdisjoint(before.split()) and later <= set(after.split())
