"""Pages: one offline HTML file each. They share a frame, a style and a few helpers."""

from __future__ import annotations

import fnmatch
import html
import json
import re
from collections.abc import Callable
from importlib import resources
from pathlib import Path
from typing import Any

from ...support.files import StrPath, write_atomically
from ...support.report import for_notebook


class Page:
    """A web page that needs no network. It shows itself in a notebook."""

    def __init__(self, title: str, write: Callable[[], str]) -> None:
        self.title, self._write = title, write

    def to_html(self) -> str:
        """The whole page."""
        return self._write()

    def save(self, path: StrPath) -> Path:
        """Write an `.html` file, and return its path."""
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"cannot save {path}: the name of a page must end in .html")
        return write_atomically(path, self.to_html())

    def _repr_html_(self) -> str:
        return framed(self.to_html(), f"<p>{html.escape(self.title)}</p>")

    def __repr__(self) -> str:
        return f'<Page: {self.title}. Write it to a file with .save("page.html")>'


def assembled(package: Any, name: str, title: str, data: Any, **parts: str) -> str:
    """The page that a package's files `name.html`, `name*.css` and `name*.js` make, with `data`.

    The scripts share their globals. They run in the order of their names, but `name.js` last.
    """

    def filled(template: str, parts: dict[str, str]) -> str:
        return re.sub(r"@([A-Z]+)@", lambda mark: parts[mark[1]], template)

    def asset(package: Any, file: str) -> str:
        return resources.files(package).joinpath(file).read_text(encoding="utf-8")

    def both(suffix: str) -> str:
        files = fnmatch.filter(
            (file.name for file in resources.files(package).iterdir()), f"{name}*.{suffix}"
        )
        files.sort(key=lambda file: (file == f"{name}.{suffix}", file))
        return "\n".join(
            [asset(__package__, f"page.{suffix}"), *(asset(package, f) for f in files)]
        )

    controls, _, body = filled(asset(package, f"{name}.html"), parts).rpartition("<!-- body -->")
    frame = {
        "TITLE": html.escape(title),
        "STYLE": both("css"),
        "SCRIPT": both("js"),
        "CONTROLS": controls,  # these go in the header
        "BODY": body,
        "DATA": json.dumps(data, allow_nan=False).replace("<", "\\u003c"),
    }
    return filled(asset(__package__, "page.html"), frame)


def framed(page: str, fallback: str) -> str:
    """A page for a notebook. A frame of its own keeps its keys and ids apart from the notebook's.

    An untrusted notebook drops the frame and the style, and so shows the fallback.
    """
    return for_notebook(
        "<style>iframe + .tinygrad-edu-text { display: none }</style>"
        f'<iframe srcdoc="{html.escape(page)}" sandbox="allow-scripts allow-downloads" '
        'allow="fullscreen" title="An interactive page" '
        'style="width: 100%; height: 620px; border: 1px solid #8888"></iframe>'
        f'<div class="tinygrad-edu-text">{fallback}'
        "<p><i>Run this cell, or trust the notebook, to get the interactive page.</i></p></div>"
    )
