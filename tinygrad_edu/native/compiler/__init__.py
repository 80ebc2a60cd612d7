"""The compiler turns a trace into machine code.

Start with the first two files. The passes follow, and each opens with a small example.

    pipeline.py       runs the passes in order, and says where a new one goes
    graph.py          is the intermediate representation, which listing.py prints

    lowering.py       turns a trace into a graph
    simplify.py       rewrites x·1 as x, and so on
    expansions.py     writes sums, means and the like with ops of two operands
    symbols.py        runs an op's own Python on nodes, and updates.py does so for an optimizer
    gradient.py       adds the backward pass
    dead_code.py      drops the nodes that nothing needs
    rewriting.py      is the frame for a pass of your own
    schedule.py       cuts the graph into the kernels of calls.py, with addresses from slots.py
    llvm/             writes machine code, and is the only part that needs llvmlite

These only make large programs quicker. Skip them at first.

    dense_layers.py   finds the sums that form a matrix product
    layout.py         places their weights as a matrix
    rolling.py        finds the repeats in straight-line code
    scans.py          finds the long loops in a trace, and scan_kernels.py schedules them
    single_lane.py    speeds up the loops that run on one pattern at a time
"""
