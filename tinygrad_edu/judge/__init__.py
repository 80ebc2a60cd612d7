"""Judging a learner's numbers: honest rounding, the known mistakes, and the search for causes."""
