"""This file reads off the learner's Jacobian with one-hot douts, and draws it beside ours."""

from __future__ import annotations

import base64
import html
import struct
import zlib
from typing import NamedTuple

import numpy as np

from ....support.tables import Array, Mask
from .comparison import SAFETY, TOLERANCE, Comparison
from .differences import typical

MOST_SHOWN = 64  # rows, and columns
_WIDTH = 220  # of one picture, in pixels
_LARGEST_SQUARE = 28  # in pixels
_SMALLEST_WITH_GRID = 6  # a grid would hide smaller squares
_WHITE = (255, 255, 255)
_GREY = (190, 190, 190)
_BLACK = (20, 20, 20)
_BLUE = (20, 100, 190)
_ORANGE = (215, 95, 0)


class Jacobians(NamedTuple):
    """`yours[j, i]` and `right[j, i]` are ∂out/∂input, for `outputs[j]` and `entries[i]`.

    Both lists hold flat indices. `right` is NaN where the forward pass has no slope.
    """

    name: str
    outputs: list[int]
    entries: list[int]
    yours: Array
    right: Array
    is_wrong: Mask
    is_whole: bool


def read_jacobians(comparison: Comparison, wrong: list[int], seconds: float) -> Jacobians:
    """Return both Jacobians if they are small, and otherwise a part that holds a wrong entry."""
    layer, size = comparison.tried.layer, comparison.tried.out.size
    entries = _around(sorted(comparison.columns), wrong[0], MOST_SHOWN)
    cost = layer.seconds("forward") + layer.seconds("backward")
    count = int(np.clip(seconds / cost, 2, MOST_SHOWN))
    strongest = int(np.argmax(np.abs(comparison.column(wrong[0]).values)))
    outputs = _around(list(range(size)), strongest, count)

    yours = np.array([comparison.row(output)[entries] for output in outputs])
    right = np.array([comparison.column(entry).values[outputs] for entry in entries]).T
    errors = np.array([comparison.column(entry).errors[outputs] for entry in entries]).T
    tolerance = SAFETY * (errors + comparison.epsilon * typical(yours)) + TOLERANCE * np.abs(right)
    is_wrong = np.isfinite(tolerance) & ~(np.abs(yours - right) <= tolerance)
    right[np.isinf(tolerance)] = np.nan
    is_whole = yours.shape == (size, comparison.x.size)
    return Jacobians(comparison.input.name, outputs, entries, yours, right, is_wrong, is_whole)


def _around(items: list[int], middle: int, count: int) -> list[int]:
    """Return `count` neighbouring items, with the item `middle` as near their centre as can be."""
    start = max(0, min(items.index(middle) - count // 2, len(items) - count))
    return items[start : start + count]


def as_html(jacobians: Jacobians) -> str:
    """Return three pictures in a table. They are PNGs, which even an untrusted notebook shows."""
    both = np.abs([jacobians.yours, jacobians.right])
    largest = both[np.isfinite(both)].max(initial=0) or 1.0
    pictures = {
        "Yours": _colours(jacobians.yours / largest),
        "Right": _colours(jacobians.right / largest),
        "Where they differ": np.where(jacobians.is_wrong[..., None], _BLACK, _WHITE).astype(float),
    }
    headings = "".join(f'<th style="text-align: center">{title}</th>' for title in pictures)
    cells = "".join(
        f'<td><img alt="{title}" src="data:image/png;base64,{_png(colours)}"></td>'
        for title, colours in pictures.items()
    )
    name, (rows, columns) = jacobians.name, jacobians.yours.shape
    part = "The Jacobian" if jacobians.is_whole else "A part of the Jacobian"
    caption = (
        f"{part} ∂out/∂{name}, {rows} × {columns}: a row is an output, and a column an "
        f"entry of {name}. Orange is positive, blue negative and white 0. "
        f"The strongest colour is ±{largest:.3g}."
    )
    return f"<p>{html.escape(caption)}</p><table><tr>{headings}</tr><tr>{cells}</tr></table>"


def _colours(shares: Array) -> Array:
    """Return the RGB of each number from −1 to 1. A square root keeps small numbers visible."""
    strength = np.sqrt(np.abs(shares))[..., None]
    full = np.where(shares[..., None] > 0, _ORANGE, _BLUE)
    return np.where(np.isfinite(strength), (1 - strength) * _WHITE + strength * full, _GREY)


def _png(colours: Array) -> str:
    """Draw a square for each colour, on a grey grid, and return the PNG file in base 64."""
    side = min(_WIDTH // max(colours.shape[:2]), _LARGEST_SQUARE)
    pixels = colours.repeat(side, axis=0).repeat(side, axis=1)
    if side >= _SMALLEST_WITH_GRID:
        pixels[side - 1 :: side] = pixels[:, side - 1 :: side] = _GREY
        pixels = pixels[:-1, :-1]
    framed = np.pad(pixels, [(1, 1), (1, 1), (0, 0)], constant_values=_GREY[0]).astype(np.uint8)
    height, width, _ = framed.shape
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0),  # 8 bits each of RGB
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in framed)),
        b"IEND",
    ]
    file = b"\x89PNG\r\n\x1a\n"
    for chunk in chunks:
        file += struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return base64.b64encode(file).decode()
