"""A page is one HTML file, joined from its own parts and from those in `shell/`."""

from __future__ import annotations

import fnmatch
import html
import json
import re
import zlib
from collections.abc import Callable
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path

from ...support.files import StrPath, write_atomically
from ...support.report import for_notebook

# They run in this order. While it loads, each one uses only those before it.
_SHELL_SCRIPTS = [
    "basics",
    "numbers",
    "notice",
    "links",
    "sharing",
    "address",
    "keys",
    "setting",
    "screen",
]


class Page:
    """A web page that needs no network. It shows itself in a notebook."""

    def __init__(self, title: str, write: Callable[[], str]) -> None:
        self.title = title
        self._write = write

    def to_html(self) -> str:
        """Return the whole page as HTML."""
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


def assembled(package: str | None, name: str, title: str, data: object, **parts: str) -> str:
    """Return the page that a package's files `name.html`, `name*.css` and `name*.js` make.

    The scripts share their globals, among which is `data`. They run after the shell's, in the
    order of their names, but `name.js` last. Each of `parts` replaces its `@NAME@` in `name.html`.
    What stands there before `<!-- body -->` goes into the header.
    """
    assert package is not None
    shell = resources.files(__package__) / "shell"
    own = resources.files(package)
    styles = [shell / "frame.css", *_files_named(own, name, ".css")]
    scripts = [shell / f"{script}.js" for script in _SHELL_SCRIPTS] + _files_named(own, name, ".js")
    controls, _, body = _filled(own / f"{name}.html", parts).rpartition("<!-- body -->")
    data_text = json.dumps(data, allow_nan=False).replace("<", "\\u003c")  # no </script>
    # A link carries this, so that a page can tell a link that was made for other data.
    fingerprint = zlib.crc32(json.dumps([data_text, parts]).encode())
    frame = {
        "TITLE": html.escape(title),
        "FINGERPRINT": f"{fingerprint:08x}",
        "STYLE": "\n".join(file.read_text("utf-8") for file in styles),
        "SCRIPT": "\n".join(file.read_text("utf-8") for file in scripts),
        "CONTROLS": controls,
        "BODY": body,
        "DATA": data_text,
    }
    return _filled(shell / "frame.html", frame)


def _files_named(folder: Traversable, name: str, suffix: str) -> list[Traversable]:
    """Return the files `name*suffix` in the order of their names, but with `name` itself last."""
    files = [file for file in folder.iterdir() if fnmatch.fnmatch(file.name, f"{name}*{suffix}")]
    return sorted(files, key=lambda file: (file.name == name + suffix, file.name))


def _filled(template: Traversable, parts: dict[str, str]) -> str:
    """Fill all the marks in one pass, so that a user's text with `@DATA@` in it stays text."""
    return re.sub(r"@([A-Z]+)@", lambda mark: parts[mark[1]], template.read_text("utf-8"))


def framed(page: str, fallback: str) -> str:
    """Return a page in an iframe, which keeps its keys and ids apart from a notebook's.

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
