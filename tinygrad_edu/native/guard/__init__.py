"""The guard tells whether a function would still do what it did when it was traced.

A trace freezes all that the function has read. `lambda x: x * settings.k` is recorded as `x * 2`,
which is right only while `settings` is the same object and its `k` is still 2. So the guard
*walks* from the function to all that it can read, and sets a *watch* on each place: here, on the
variable `settings` and on the attribute `k`. The guard *holds* while no watch sees a change.

Whatever the walk does not understand is *unknown*. A guard with anything unknown never holds, so
the function is traced again at each call. That is slow, but it is never wrong.

Read the files in this order:

- guard.py has `Guard`, which is what `jit` and the delta rules use.
- watches.py has `Watch`, which compares one place with how it was.
- walk.py has the walk's loop. It hands each thing to one of the next four files.
- data.py watches containers and arrays.
- functions.py watches a function's code and variables.
- attributes.py watches the attributes of objects, classes and modules.
- library_objects.py has the few objects of Python's and NumPy's own that are understood.
- findings.py has the record that those four fill in.

The rest can wait:

- names.py reads from a function's bytecode which names it uses.
- libraries.py lists the library functions that depend on their arguments alone.
- draws.py notices that a run has drawn random numbers.
- volatile.py finds what can change at any moment, such as the clock.
- write_only.py tells a count or a log, which is harmless, from a state.
- quick_check.py turns a list of watches into one quick function.

To watch one more kind of container, add its class to `CONTAINERS` in data.py. For any other kind
of object, add a branch to `visit_library_object` in library_objects.py.
"""

from .guard import Guard

__all__ = ["Guard"]
