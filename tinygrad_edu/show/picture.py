"""Picture: DOT text, laid out by Graphviz when an image is first asked for."""

from __future__ import annotations

import functools
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

from ..files import StrPath, write_atomically

_SUFFIXES = (".svg", ".png", ".pdf", ".dot")
_PNG_DPI = 144
_SECONDS_ALLOWED = 60
# The Graphviz inside pygraphviz cannot be interrupted, and reports faults only on stderr, so it
# gets a process of its own, as `dot` does.
_BUNDLED_DOT = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
graph.graph_attr.update(option[2:].split("=") for option in sys.argv[2:])
sys.stdout.buffer.write(graph.draw(format=sys.argv[1][2:], prog=graph.graph_attr["layout"]))
"""
_INSTALL = (
    'run pip install "pygraphviz>=2", or install Graphviz itself: apt install graphviz, '
    "brew install graphviz or winget install graphviz. Saving as .dot needs neither"
)


class Picture:
    """A drawing. `dot` and `svg` are its text, and it shows itself in a notebook."""

    def __init__(self, dot: str) -> None:
        self.dot = dot

    @functools.cached_property
    def svg(self) -> str:
        """The picture as SVG."""
        text = _render(self.dot, "svg").decode()
        return text[text.index("<svg") :]

    def save(self, path: StrPath) -> Path:
        """Write an `.svg`, `.png`, `.pdf` or `.dot` file, and return its path."""
        if (suffix := Path(path).suffix.lower()) not in _SUFFIXES:
            raise ValueError(f"cannot save {path}: the name must end in {', '.join(_SUFFIXES)}")
        if suffix in (".dot", ".svg"):
            return write_atomically(path, self.dot if suffix == ".dot" else self.svg)
        return write_atomically(path, _render(self.dot, suffix[1:]))

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return '<Picture: write it to a file with .save("picture.svg")>'


def _render(dot: str, kind: str) -> bytes:
    if program := shutil.which("dot"):
        command = [program]
    elif importlib.util.find_spec("pygraphviz"):
        command = [sys.executable, "-P", "-c", _BUNDLED_DOT]
    else:
        raise ImportError(f"drawing needs Graphviz: {_INSTALL}")
    command += [f"-T{kind}", *([f"-Gdpi={_PNG_DPI}"] if kind == "png" else [])]
    try:
        done = subprocess.run(
            command,
            input=dot.encode(),
            capture_output=True,
            timeout=_SECONDS_ALLOWED,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
    except subprocess.TimeoutExpired:
        raise RuntimeError(
            f"Graphviz took over {_SECONDS_ALLOWED} s: draw fewer nodes, or a part of the graph"
        ) from None
    complaints = done.stderr.decode(errors="replace").strip()
    if "ImportError" in complaints or "ModuleNotFoundError" in complaints:
        raise ImportError(f"Graphviz cannot be loaded ({complaints.splitlines()[-1]}): {_INSTALL}")
    if done.returncode or "Error:" in complaints:
        raise RuntimeError(f"Graphviz could not draw this picture: {complaints[-500:]}")
    return done.stdout
