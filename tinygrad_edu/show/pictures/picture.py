"""A `Picture` holds DOT text, and runs Graphviz on it when an image is asked for."""

from __future__ import annotations

import base64
import functools
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from ...support.files import StrPath, write_atomically

_SUFFIXES = (".svg", ".png", ".pdf", ".dot")
_PNG_DPI = 144
_SCREEN_DPI = 96
_CELL_SIZE = "-Gsize=10,20"  # inches at most, or one PNG would add megabytes to a notebook
_SECONDS_ALLOWED = 60
# The Graphviz inside pygraphviz cannot be interrupted, and reports faults only on stderr, so it
# gets a process of its own, as `dot` does.
_BUNDLED_DOT = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
graph.graph_attr.update(option[2:].split("=") for option in sys.argv[2:])
sys.stdout.buffer.write(graph.draw(format=sys.argv[1][2:], prog=graph.graph_attr["layout"]))
"""
_HOW_TO_GET_IT = {
    "linux": "Run apt install graphviz, or on Alpine apk add graphviz font-dejavu",
    "darwin": "Run brew install graphviz",
    "win32": "Run winget install graphviz, and add its bin folder to PATH",
    "emscripten": "Pyodide cannot run it, so paste the picture's .dot text into a Graphviz viewer",
}


class Picture:
    """A drawing that can be saved, and that shows itself in a notebook.

    `dot` is its source, in Graphviz's language.
    """

    def __init__(self, dot: str) -> None:
        self.dot = dot

    @functools.cached_property
    def svg(self) -> str:
        """The picture as SVG."""
        text = _render(self.dot, "svg").decode()
        text = re.sub("<text (?!xml:space)", '<text xml:space="preserve" ', text)
        text = re.sub(r'baseline-shift="(super|sub)" font-size="([\d.]+)"', _as_index, text)
        return text[text.index("<svg") :]

    @property
    def png(self) -> bytes:
        """The picture as a PNG file's bytes."""
        return _render(self.dot, "png")

    @property
    def small_png(self) -> bytes:
        """The picture as a PNG file's bytes at 96 dpi, for a file that holds many pictures."""
        return _render(self.dot, "png", f"-Gdpi={_SCREEN_DPI}")

    def save(self, path: StrPath) -> Path:
        """Write an `.svg`, `.png`, `.pdf` or `.dot` file, and return its path."""
        suffix = Path(path).suffix.lower()
        if suffix not in _SUFFIXES:
            raise ValueError(f"cannot save {path}: the name must end in {', '.join(_SUFFIXES)}")
        if suffix == ".dot":
            return write_atomically(path, self.dot)
        if suffix == ".svg":
            return write_atomically(path, self.svg)
        return write_atomically(path, _render(self.dot, suffix.removeprefix(".")))

    def _repr_svg_(self) -> str:
        return self.svg

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, str], dict[str, object]]:
        # An untrusted notebook hides SVG, and nbconvert's LaTeX wants Inkscape unless given a PDF.
        png = _render(self.dot, "png", _CELL_SIZE)
        pdf = _render(self.dot, "pdf")
        forms = {
            "image/png": base64.b64encode(png).decode(),
            "application/pdf": base64.b64encode(pdf).decode(),
        }
        pixels = int.from_bytes(png[16:20])  # the width, in a PNG's header
        return forms, {"image/png": {"width": pixels * _SCREEN_DPI // _PNG_DPI}}

    def __repr__(self) -> str:
        return '<Picture: write it to a file with .save("picture.svg")>'


def _as_index(match: re.Match[str]) -> str:
    """Return the attributes that make a subscript or a superscript small and close to its line.

    Graphviz leaves room for a small one, but writes it at full size and far off the line.
    """
    size = float(match[2])
    shift = -0.33 if match[1] == "super" else 0.22
    return f'dy="{shift * size:.1f}" font-size="{0.8 * size:.1f}"'


def _render(dot: str, file_format: str, *options: str) -> bytes:
    """Run Graphviz on DOT text, and return the file that it writes."""
    command = [*_graphviz_command(), f"-T{file_format}"]
    if file_format == "png":
        command.append(f"-Gdpi={_PNG_DPI}")
    try:
        done = subprocess.run(
            [*command, *options],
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
        raise _no_graphviz(f"cannot be loaded ({complaints.splitlines()[-1]})")
    if done.returncode or "Error:" in complaints:
        raise RuntimeError(f"Graphviz could not draw this picture: {complaints[-500:]}")
    return done.stdout


def _graphviz_command() -> list[str]:
    """Return the command for the system's `dot`, or else for the one inside pygraphviz."""
    program = shutil.which("dot")
    if program:
        return [program]
    if importlib.util.find_spec("pygraphviz"):
        return [sys.executable, "-P", "-c", _BUNDLED_DOT]
    raise _no_graphviz("is not installed")


def _no_graphviz(fault: str) -> ImportError:
    advice = _HOW_TO_GET_IT.get(sys.platform, "Install it, with its dot program on PATH")
    return ImportError(
        f"Pictures need Graphviz, which {fault}. {advice}. Without it, a picture saves as .dot."
    )
