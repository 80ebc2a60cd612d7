"""These helpers check what users hand in, and report back. None of them knows about gradients.

You can skip this folder, and look a function up when you meet it. In reading order:

    errors      has `TraceError`, and the error for an optional package that is missing.
    arguments   checks one argument: a number, a count or a label.
    sequences   turns lists, arrays, Series and tensors into plain lists.
    columns     finds the columns of a DataFrame by their names.
    tables      turns rows of data into arrays of floats, and names any cell that is at fault.
    report      has the base class of every report, which prints as text or as HTML.
    text        shortens a long list of terms with "…".
    files       writes a file so that a crash cannot leave half of it.
    console     lets `print` escape the symbols that the output cannot hold.
    collector   pauses Python's garbage collector while a large graph is built.
"""
