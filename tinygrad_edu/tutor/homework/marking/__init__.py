"""This folder marks one student's answers."""
