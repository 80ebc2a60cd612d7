"""This is what a Value needs besides engine.py. None of it takes part in backpropagation.

These files build on the engine. In reading order:

    functions         has `tg.dot`, `tg.total`, `tg.softmax` and the other functions of sequences.
    graph             answers questions about a graph, such as whether its numbers are out of date.
    probabilities     finds the exact log of a probability that has been rounded to 0 or 1.
    patterns          puts one row of data in the form that a model expects.

The engine builds on these, which you can skip:

    clock             numbers the nodes in the order of their birth.
    conveniences      lets a Value be printed and compared, and checks what is put in its `data`.
    listening         lets `jit` and `delta` watch what happens to Values.
    numpy_functions   makes NumPy's functions use our ops.
    pickling          lets `pickle` and `deepcopy` copy a graph of any depth.
"""
