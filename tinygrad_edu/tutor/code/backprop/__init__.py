"""`check_backprop`: the gradients of a whole network, in NumPy."""
