"""`check_engine`: a learner's own micrograd."""
