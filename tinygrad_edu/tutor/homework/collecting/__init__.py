"""This folder marks what a whole class has handed in."""
