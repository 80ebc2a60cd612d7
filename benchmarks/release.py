"""The last release, taken from git and imported beside today's code, to time the two in one run."""

import functools
import gc
import importlib
import io
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from measure import duration, row, table

import tinygrad_edu

COMMIT, NAME = "964bbf6", "released_tinygrad_edu"


@functools.cache
def released():
    """That release's package."""
    command = ["git", "archive", f"--prefix={NAME}/", f"{COMMIT}:tinygrad_edu"]
    archive = subprocess.check_output(command, cwd=Path(__file__).parents[1])
    sys.path.append(folder := tempfile.mkdtemp())
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return importlib.import_module(NAME)


def in_turns(works, rounds=7, at_least=0.06):
    """Each one's best time. They take turns, so that the machine's noise falls on all alike."""
    best = [float("inf")] * len(works)
    for work in works:
        work()
    gc.collect()
    gc.freeze()
    for _ in range(rounds):
        for i, work in enumerate(works):
            calls, start = 0, time.perf_counter()
            while not calls or time.perf_counter() - start < at_least:
                work()
                calls += 1
            gc.collect()
            best[i] = min(best[i], (time.perf_counter() - start) / calls)
    gc.unfreeze()
    return best


def beside_the_release(title, cases, rounds=7):
    """Each case is a name, and a function from a package to the work to time."""
    table(title, "Case", "Time", "Times the release's")
    for name, prepare in cases:
        ours, theirs = in_turns([prepare(tinygrad_edu), prepare(released())], rounds)
        row(name, duration(ours), f"{ours / theirs:.2f}")
