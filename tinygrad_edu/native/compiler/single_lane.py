"""These two loop optimizations are for one pattern at a time, when no others fill the lanes.

Vectorization does several rows of a table at once:

    for i in 0, 1, …, 15: y[i] = tanh(x[i])    →    for i in 0, 8: y[i:i+8] = tanh(x[i:i+8])

Store-to-load forwarding keeps in a register what one row hands to the next:

    for i in …: y[i+1] = sin(y[i])             →    r = y[0];  for i in …: r = sin(r);  y[i+1] = r
"""

import numpy as np

from .calls import Carry, KernelLoop


def vectorized(loop: KernelLoop, width: int) -> KernelLoop | None:
    """Return the loop with `width` rows at a time, or None if its rows do not allow that."""
    kernel = loop.kernel
    row_count = len(loop.table)
    if row_count < width or not kernel.stores:
        return None
    # If the rows do not fill whole vectors, the last vector overlaps the one before. Computing a
    # number twice is harmless, but adding it to a gradient twice is not.
    if kernel.gradient_stores and row_count % width:
        return None
    is_rising = loop.table[0, -1] < loop.table[-1, -1]
    table = loop.table if is_rising else loop.table[::-1]

    # Each column must step through neighbouring addresses. A load may also stay at one address.
    strides = np.diff(table, axis=0)
    is_vector = (strides == 1).all(axis=0)
    is_fixed = (strides == 0).all(axis=0)
    if not (is_vector | is_fixed).all() or not is_vector[kernel.load_count :].all():
        return None
    if not set(loop.loads.ravel().tolist()).isdisjoint(loop.stores.ravel().tolist()):
        return None  # one row reads what another has written

    first_rows = np.minimum(np.arange(0, row_count, width), row_count - width)
    load_is_vector = tuple(is_vector[: kernel.load_count].tolist())
    kernel = kernel._replace(load_is_vector=load_is_vector, is_vectorized=True)
    return KernelLoop(kernel, table[first_rows])


def with_carries(loop: KernelLoop) -> KernelLoop:
    """Return the loop with each load marked that always reads what the row before has stored."""
    kernel = loop.kernel
    if len(loop.table) < 3 or kernel.gradient_stores:
        return loop
    loads, stores = loop.loads, loop.stores
    store_at = {address: column for column, address in enumerate(stores[0].tolist())}
    carries = []
    for load, address in enumerate(loads[1].tolist()):
        store = store_at.get(address)
        if store is not None and (loads[1:, load] == stores[:-1, store]).all():
            carries.append(Carry(load, kernel.stores[store]))
    return KernelLoop(kernel._replace(carries=tuple(carries)), loop.table)
