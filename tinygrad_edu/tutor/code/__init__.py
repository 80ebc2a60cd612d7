"""Checks that find the bug in a learner's own code."""
