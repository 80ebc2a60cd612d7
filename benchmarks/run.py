"""Run the benchmarks on one core of Linux, and print the tables that docs/performance.md sums up.

python benchmarks/run.py [section ...]
"""

import importlib
import os
import subprocess
import sys

SECTIONS = ("eager", "eager_release", "derivatives", "native", "functions", "two_cores", "delta")
SECTIONS += ("teaching_release", "tutor", "playground", "estimators", "interfaces", "lessons")

# These must be set before NumPy, PyTorch or JAX is imported.
CORES = 2 if sys.argv[1:] == ["two_cores"] else 1
if len(sys.argv) == 2:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-CORES:])
for library in ("OMP", "MKL", "OPENBLAS"):
    os.environ[f"{library}_NUM_THREADS"] = "1"
os.environ["JAX_ENABLE_X64"] = "1"
os.environ["XLA_FLAGS"] = f"--xla_cpu_multi_thread_eigen={str(CORES > 1).lower()}"

if unknown := set(sys.argv[1:]) - set(SECTIONS):
    sys.exit(f"unknown sections {sorted(unknown)}: choose from {', '.join(SECTIONS)}")
for section in sys.argv[1:] or SECTIONS:
    if len(sys.argv) == 2:
        importlib.import_module(f"bench_{section}").main()
    else:  # a process each, or one's imports would slow the next one's garbage collections
        subprocess.run([sys.executable, __file__, section], check=True)
