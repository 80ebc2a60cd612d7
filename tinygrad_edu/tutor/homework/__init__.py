"""Exercises, from handing out to marking."""
