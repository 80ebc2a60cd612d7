import ast
import graphlib
import importlib.util
import re

from helpers import ROOT


def imports():
    """For each module, the modules of the package that it imports on being imported."""
    files = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "tinygrad_edu").rglob("*.py")
    }
    found = {module: set() for module in files}
    for module, path in files.items():
        package = module if path.stem == "__init__" else module.rpartition(".")[0]
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.ImportFrom) and node.level:
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                names = (f"{base}.{alias.name}" for alias in node.names)
                found[module] |= {name if name in files else base for name in names}
    return found


def test_imports_point_one_way():
    rows = re.findall(r"(?m)^\| (`.*?) \|", (ROOT / "docs" / "engine.md").read_text("utf-8"))
    level = {part: i for i, row in enumerate(rows) for part in re.findall(r"`(\w+)`", row)}
    graph = imports()
    del graph["tinygrad_edu"]
    graphlib.TopologicalSorter(graph).prepare()  # raises on a cycle
    for module, used in graph.items():
        own = level[module.split(".")[1]]
        assert all(level[name.split(".")[1]] <= own for name in used), module
