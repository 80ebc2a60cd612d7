"""The rows of bench_functions again, with both sides on two cores."""

from bench_functions import on_rows as main  # noqa: F401
