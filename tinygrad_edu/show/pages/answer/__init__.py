"""The page that a student answers on. tutor/homework/practice.py fills it."""
