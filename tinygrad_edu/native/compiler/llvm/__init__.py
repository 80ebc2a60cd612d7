"""The back end writes a schedule as LLVM's assembly text, and llvmlite compiles that.

    assembly.py          writes LLVM's instructions with Python's operators
    tiling.py            chooses how many patterns run side by side
    emission.py          writes the function that makes a schedule's calls
    kernels.py           writes a kernel's loop
    drivers.py           writes the loops over one point, and over rows of data
    training_driver.py   writes the loop over batches, and update_loop.py the optimizer's part
    machine.py           has LLVM turn the text into machine code
    tape.py              holds that code and its memory, and calls it

These can be skipped at first.

    elementary.py        computes exp, log and sin with arithmetic alone
    products.py          writes a dense layer's products, with the blocked loops of matmul.py
    transposition.py     moves rows of data into lanes
    callbacks.py         lets machine code call a user's Python
    threads.py           shares rows among the cores
"""

from ....support.errors import missing_extra

try:
    import llvmlite.binding  # noqa: F401
except ImportError as error:
    raise missing_extra("jit", "llvmlite", "fast") from error
