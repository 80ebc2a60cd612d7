"""This writes a dense layer's matrix products, forward and backward, for a whole tile.

    outputs[j, lane]  =  Σ_i weights[i, j] · inputs[i, lane]
    gradients[i, j]  +=  Σ_lane inputs[i, lane] · deltas[j, lane]

Each is a product c = a·b of some views of these arrays, and matmul.py writes the loops. What is
chosen here is the axis that the vectors run along.
"""

from ..graph import Matrix
from ..layout import round_up
from .assembly import FunctionBuilder, Integer, Register
from .matmul import View, add_products, best_block, multiply, multiply_by_vector
from .tiling import Tile
from .transposition import RowTable, transpose

_CYCLES_TO_TRANSPOSE = 3  # for each vector


def product_function(name: str, matrix: Matrix, tile: Tile) -> FunctionBuilder:
    """Return a function of (weights, inputs, outputs, scratch), which sets the outputs."""
    f = FunctionBuilder(name, "ptr", "ptr", "ptr", "ptr")
    f.may_fuse = True
    w, x, y, scratch = f.arguments
    lanes, used, target = tile
    inputs, outputs = matrix.input_count, matrix.output_count
    weights = View(w, matrix.rows, matrix.columns, matrix.stride)

    if lanes == 1 and matrix.is_transposed:
        multiply_by_vector(y, weights, x, target.width)
    elif lanes == 1:
        multiply(View(y, 1, outputs, 0), View(x, 1, inputs, 0), weights, target)
    elif matrix.is_transposed or _is_quicker_along_lanes(matrix, tile):
        by_output = weights if matrix.is_transposed else weights.transposed()  # (outputs, inputs)
        multiply(View(y, outputs, lanes, lanes), by_output, View(x, inputs, lanes, lanes), target)
    else:
        # The vectors run along the rows of weights. That gives a row for each pattern, which must
        # then be turned into a lane.
        by_pattern = View(scratch, used, outputs, round_up(outputs))
        multiply(by_pattern, View(x, inputs, used, lanes).transposed(), weights, target)
        table = RowTable(scratch, rows=used, columns=outputs, stride=by_pattern.row_stride)
        transpose(table, y, lanes, target.width, pads_with_0=matrix.is_backward)
    return f


def _is_quicker_along_lanes(matrix: Matrix, tile: Tile) -> bool:
    """Vectors along the lanes need no transposing, but they waste each lane that is not used."""
    registers = tile.target.registers
    vectors_in_a_row = round_up(matrix.output_count, tile.width) // tile.width
    along_lanes = best_block(matrix.output_count, tile.lanes // tile.width, registers)
    along_rows = best_block(tile.used, vectors_in_a_row, registers)
    transposing = _CYCLES_TO_TRANSPOSE * vectors_in_a_row * tile.lanes
    depth = matrix.input_count
    return along_lanes.cycles * depth <= along_rows.cycles * depth + transposing


def outer_function(name: str, matrix: Matrix, tile: Tile, uses: int) -> FunctionBuilder:
    """Return a function of (gradients, memory, table, scratch), which adds to the gradients.

    For each use of the matrix, the table has the addresses of the left and the right factor.
    """
    f = FunctionBuilder(name, "ptr", "ptr", "ptr", "ptr")
    f.may_fuse = True
    gradients, memory, table, scratch = f.arguments
    lanes, used, target = tile
    stride = round_up(matrix.columns, target.width)

    def left_factor(use: Integer) -> Register:
        return memory.look_up(table.at(use, 2, "i32"), 0)

    def right_factor(use: Integer) -> Register:
        return memory.look_up(table.at(use, 2, "i32"), 1)

    def right_by_pattern(use: Integer) -> Register:
        """Return where the right factor has a row for each pattern. With one lane, it has that."""
        return right_factor(use) if lanes == 1 else scratch.at(use, stride * lanes)

    def transpose_right(use: Integer) -> None:
        by_lane = RowTable(right_factor(use), rows=matrix.columns, columns=lanes, stride=lanes)
        transpose(by_lane, right_by_pattern(use), stride, target.width, pads_with_0=True)

    def factors(use: Integer) -> tuple[View, View]:
        left = View(left_factor(use), matrix.rows, used, lanes)
        right = View(right_by_pattern(use), used, matrix.columns, stride)
        return left, right

    if lanes > 1:
        f.repeat(uses, transpose_right)
    total = View(gradients, matrix.rows, matrix.columns, matrix.stride)
    add_products(total, factors, uses, used, target)
    return f
