"""This folder sets the questions of an exercise, and works out their solutions."""
