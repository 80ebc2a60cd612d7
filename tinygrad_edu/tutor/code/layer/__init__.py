"""`check_layer`: the backward pass of one layer, against its own forward pass."""
