"""Choosing the instruction for a matrix product, so that its vectors run along memory."""

from __future__ import annotations

from .instructions import DOTS, MATMUL, TRANSPOSE
from .layout import VECTOR, round_up
from .program import Matrix
from .writer import Writer


def multiply(writer: Writer, to: int, matrix: Matrix, x: int) -> None:
    """The nodes at `to` become matrix · x + bias."""
    (w, rows, columns, down, across, bias), lanes = matrix, writer.lanes
    if lanes > 1:
        steps = {"to_step": lanes, "a_step": down, "a_k_step": across, "b_step": lanes}
        writer.add(MATMUL, to, w, x, rows, lanes, columns, bias=bias, **steps)
    elif across == 1:
        writer.add(DOTS, to, x, w, 1, rows, columns, b_step=down, bias=bias)
    else:
        writer.add(MATMUL, to, x, w, 1, rows, columns, b_step=across)
    writer.tape.work += _work(matrix, lanes)


def outer(writer: Writer, target: Matrix, left: int, right: int, mode: int) -> None:
    """`target`[i, j] gains, or becomes, the sum over the lanes of left[i] · right[j]."""
    if target.column_step != 1:
        left, right, target = right, left, target.transposed
    (to, rows, columns, down, *_), lanes = target, writer.lanes
    along_lanes = {"a_step": lanes, "b_step": lanes, "mode": mode}
    if lanes == 1:
        writer.add(MATMUL, to, left, right, rows, columns, 1, down, a_step=1, mode=mode)
    elif columns < min(rows, VECTOR):  # the rows are too short to fill a vector
        writer.add(DOTS, to, right, left, columns, rows, lanes, 1, down, **along_lanes)
    elif 6 * rows < lanes:  # few sums to finish, against many lanes to transpose
        writer.add(DOTS, to, left, right, rows, columns, lanes, down, **along_lanes)
    else:
        flipped = writer.take(lanes * (pitch := round_up(columns)))
        writer.add(TRANSPOSE, flipped, right, columns, pitch)
        steps = {"to_step": down, "a_step": lanes, "b_step": pitch}
        writer.add(MATMUL, to, left, flipped, rows, columns, 0, mode=mode, **steps)
    writer.tape.work += _work(target, lanes)


def _work(matrix: Matrix, lanes: int) -> int:
    return matrix.rows * matrix.columns * (lanes + VECTOR) // 16
