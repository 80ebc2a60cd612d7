"""This folder chooses the numbers for each student's variant of an exercise."""
