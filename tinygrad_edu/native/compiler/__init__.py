"""From a trace to machine code: one graph, passes on it, and a back end.

`lowering` turns a trace into a `graph`, with `matrices` for its dense layers. `gradient` adds the
backward pass, from the ops' own rules (`symbols`). `rolling` finds the repeats, `schedule` gives
every number an address, and `native` writes the code. Only that last step needs llvmlite.
"""
