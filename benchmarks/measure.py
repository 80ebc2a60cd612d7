"""Timing, peak memory, and Markdown tables."""

import gc
import time
import tracemalloc


def seconds(work, rounds=3, at_least=0.2):
    """The best of several rounds' mean time for `work()`, collection of its garbage included."""
    best = float("inf")
    gc.collect()
    gc.freeze()  # so that what the imports left behind is not counted against anyone
    for _ in range(rounds):
        calls, start = 0, time.perf_counter()
        while not calls or time.perf_counter() - start < at_least:
            work()
            calls += 1
        gc.collect()
        best = min(best, (time.perf_counter() - start) / calls)
    gc.unfreeze()
    return best


def peak_bytes(work):
    gc.collect()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def duration(time_taken):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)):
        if time_taken >= size or unit == "ns":
            return f"{time_taken / size:.3g} {unit}" if time_taken / size < 999 else f"1000 {unit}"


def times(ratio):
    return f"{ratio:,.0f}×" if ratio >= 20 else f"{ratio:.1f}×"


def table(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
